// The parts that screens are made of.

import { queryString } from './api.js';
import { h } from './dom.js';
import { localTime } from './format.js';

/** @type {Record<string, string>} */
const TONES = {
  running: 'good', open: 'good', rebuilding: 'busy', info: 'busy',
  paused: 'warning', retrying: 'warning', stale: 'warning', warning: 'warning', expired: 'warning',
  failed: 'bad', critical: 'bad', deleted: 'bad',
};

/**
 * @param {string} screen
 * @param {Values} values
 */
export function address(screen, values = {}) {
  return `#/${screen}${queryString(values)}`;
}

/**
 * @param {string} screen
 * @param {Values} values
 * @param {Content} content
 */
export function link(screen, values, content) {
  return h('a', { href: address(screen, values) }, content);
}

/** @param {string} name */
export const streamLink = (name) => link('stream', { name }, name);

/** @param {string} name */
export const consumerLink = (name) => link('consumer', { name }, name);

/** @param {number | null} position */
export const eventLink = (position) => position === null ? '–' : link('event', { position }, position);

/** @param {string} status */
export const badge = (status) => h('span', { class: `badge ${TONES[status] ?? ''}` }, status);

/** @param {string[] | null} names */
export const tags = (names) => names?.map((name) => h('code', { class: 'tag' }, name));

/** @param {string | null} value */
export const time = (value) => value === null ? '–' : h('time', { title: value }, localTime(value));

/** @param {Content[]} content */
export const muted = (...content) => h('span', { class: 'muted' }, content);

/** @param {{error: string | null, sqlstate?: string | null}} row */
export function errorText({ error, sqlstate }) {
  return [h('span', { class: 'error' }, error), ' ', sqlstate && h('code', { class: 'tag' }, sqlstate)];
}

/**
 * @param {Content} title
 * @param {Content[]} beside
 */
export function heading(title, ...beside) {
  return h('header', { class: 'heading' }, h('h1', {}, title), beside);
}

/**
 * @param {Content} title
 * @param {Content[]} content
 */
export function card(title, ...content) {
  return h('section', { class: 'card' }, title && h('h2', {}, title), content);
}

/**
 * @param {string} title
 * @param {Content[]} advice
 */
export function empty(title, ...advice) {
  return h('div', { class: 'empty' }, h('strong', {}, title), advice.length > 0 && h('p', {}, advice));
}

/** @param {Content[]} content */
export function searching(...content) {
  return h('p', { class: 'searching' }, content);
}

/**
 * Leaves out those that have no value.
 *
 * @param {Record<string, Content>} values by label
 * @param {'facts' | 'tiles' | 'pairs'} look
 */
export function facts(values, look = 'facts') {
  return h('dl', { class: look }, Object.entries(values).map(([label, value]) =>
    (value || value === 0) && h('div', {}, h('dt', {}, label), h('dd', {}, value))));
}

/**
 * Each column is a heading, a row's cell, and a class. In a narrow window, each row becomes a card.
 *
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => unknown} keyOf
 * @param {(false | [string, (row: Row) => Content, string?])[]} optionalColumns
 */
export function table(rows, keyOf, optionalColumns) {
  const columns = optionalColumns.filter((column) => column !== false);

  return h('table', {},
    h('thead', {}, h('tr', {}, columns.map(([title, , look]) => h('th', { class: look, scope: 'col' }, title)))),
    h('tbody', {}, rows.map((row) => h('tr', { 'data-key': JSON.stringify(keyOf(row)) },
      columns.map(([title, cell, look]) => {
        const content = cell(row);
        return h('td', { class: look, 'data-label': title }, (content || content === 0) && h('div', {}, content));
      })))));
}

/**
 * @param {Record<string, string | false>} addresses by label; false where there is no such page
 */
export function pager(addresses) {
  const links = Object.entries(addresses).flatMap(([label, href]) => href ? h('a', { class: 'button', href }, label) : []);

  return links.length > 0 && h('nav', { class: 'pager', 'aria-label': 'Pages' }, links);
}

/**
 * @param {string} label
 * @param {Content} control
 */
export function field(label, control) {
  return h('label', { class: 'field' }, h('span', {}, label), control);
}

/**
 * A form whose fields become the parameters of a screen's address.
 *
 * @param {string} screen
 * @param {boolean} isFiltered
 * @param {Content[]} fields
 */
export function filters(screen, isFiltered, ...fields) {
  const form = h('form', { class: 'filters', role: 'search', autocomplete: 'off', spellcheck: 'false' }, fields,
    h('div', { class: 'buttons' },
      h('button', { class: 'primary', name: 'search' }, 'Search'),
      isFiltered && h('a', { class: 'button', href: address(screen) }, 'Clear')));

  form.onsubmit = (event) => {
    const values = [...new FormData(form)].filter(([, value]) => value !== '').map(([name, value]) => {
      const input = form.querySelector(`[name=${name}]`);
      const isTime = input instanceof HTMLInputElement && input.type === 'datetime-local';

      // An address means the same moment in every time zone.
      return [name, isTime ? new Date(String(value)).toISOString() : String(value)];
    });

    event.preventDefault();
    location.hash = address(screen, Object.fromEntries(values));
  };
  return form;
}

/**
 * @param {URLSearchParams} params
 * @param {string} name
 * @param {import('./dom.js').Attributes} attributes
 */
export function input(params, name, attributes = {}) {
  return h('input', { name, value: params.get(name), ...attributes });
}

/**
 * @param {string} sql
 */
export function command(sql) {
  return h('div', { class: 'command' }, h('pre', {}, sql), h('button', {
    onclick: () => navigator.clipboard.writeText(sql).then(() => toast('Copied.'), () => toast('The browser would not copy it.')),
  }, 'Copy'));
}

/** @param {string} message */
export function toast(message) {
  const note = h('p', {}, message);

  document.querySelector('#toast')?.replaceChildren(note);
  setTimeout(() => note.remove(), 4000);
}
