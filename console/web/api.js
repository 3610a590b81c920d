// Requests to the console's server, and whether it and the database can be reached.

import { h, part, patch } from './dom.js';

export class Failure extends Error {
  /** @param {{message: string, sqlstate?: string, detail?: string, hint?: string, isOutage?: boolean}} fields */
  constructor({ message, sqlstate, detail, hint, isOutage = false }) {
    super(message);
    this.sqlstate = sqlstate;
    this.detail = detail;
    this.hint = hint;
    this.isOutage = isOutage;
  }
}

/** @param {unknown} error */
export function isRefusal(error) {
  return error instanceof Failure && error.sqlstate === '42501';
}

/** @param {Values} values */
export function queryString(values) {
  const params = new URLSearchParams();

  for (const [name, value] of Object.entries(values)) {
    if (value !== null && value !== undefined) params.set(name, String(value));
  }
  return params.size > 0 ? `?${params}` : '';
}

/**
 * @param {string} summary
 * @param {string} reason
 */
function outage(summary, reason) {
  patch(part('#outage'), [h('strong', {}, summary), ' ', reason]);
  return new Failure({ message: summary, detail: reason, isOutage: true });
}

/**
 * Returns the body of the answer.
 *
 * @param {string} path
 * @param {RequestInit} options
 */
export async function request(path, options) {
  let response, body;

  try {
    response = await fetch(path, options);
    body = await response.text();
  } catch {
    options.signal?.throwIfAborted();
    throw outage('The console has stopped.', 'Start it again, and open the address that it prints.');
  }
  if (response.ok) return body;

  const isJson = response.headers.get('Content-Type') === 'application/json';
  const fields = isJson ? JSON.parse(body) : { message: body.trim() || response.statusText };
  if (response.status === 503) throw outage('The database cannot be reached. Trying again…', fields.message);
  if (response.status === 403) throw outage('This address no longer works.', fields.message);
  if (isJson) patch(part('#outage'), null);
  throw new Failure(fields);
}

/**
 * Runs a file of queries/.
 *
 * @template {keyof Rows} Name
 * @param {Name} name
 * @param {AbortSignal} signal
 * @param {Values} values
 * @returns {Promise<Rows[Name][]>}
 */
export async function query(name, signal, values = {}) {
  const body = await request(`queries/${name}${queryString(values)}`, { signal });

  patch(part('#outage'), null);
  return JSON.parse(body);
}

/**
 * For what a screen can do without: gives null if the role may not run the query.
 *
 * @template Row
 * @param {Promise<Row[]>} rows
 */
export async function ifAllowed(rows) {
  try {
    return await rows;
  } catch (error) {
    if (isRefusal(error)) return null;
    throw error;
  }
}
