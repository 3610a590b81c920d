// The store's size, and the policies and indexes that decide it.

import { query } from '../api.js';
import { h } from '../dom.js';
import { bytes, duration, number } from '../format.js';
import { live } from '../live.js';
import { card, empty, facts, heading, link, muted, table, tags, time } from '../widgets.js';

const REFRESH_MS = 5000;

/** @param {{category: string}} policy */
const categoryLink = ({ category }) => link('streams', { category }, category);

/** @param {Rows['storage']} storage */
function sizes({ live_events, live_bytes, archived_events, archived_bytes }) {
  return facts({
    'Live events, estimated': number(live_events),
    'Live size': bytes(live_bytes),
    'Archived events': number(archived_events),
    'Archived size': bytes(archived_bytes),
  }, 'tiles');
}

/** @param {Rows['archive_policies'][]} policies */
function archivePolicies(policies) {
  if (policies.length === 0) return empty('No archive policies', 'set_archive_policy has old events compressed, and changes no result.');
  return table(policies, (row) => row.category, [
    ['Category', categoryLink],
    ['Older than', (row) => row.older_than],
    ['Archived events', (row) => number(row.archived_events), 'numeric'],
    ['Lag', (row) => duration(row.lag_seconds), 'numeric'],
    ['Last archived', (row) => time(row.last_archived_at)],
  ]);
}

/** @param {Rows['retention_policies'][]} policies */
function retentionPolicies(policies) {
  if (policies.length === 0) return empty('No retention policies', 'Events are kept for good, unless set_retention limits their category.');
  return table(policies, (row) => row.category, [
    ['Category', categoryLink],
    ['Keeps for', (row) => row.max_age ?? muted('any time')],
    ['Keeps at most', (row) => row.max_count ?? muted('any number'), 'numeric'],
    ['Sealed', (row) => row.sealed ? 'yes' : 'no'],
    ['Removed events', (row) => number(row.removed_events), 'numeric'],
    ['Lag', (row) => duration(row.lag_seconds), 'numeric'],
    ['Held by', (row) => row.held_by ?? '–'],
  ]);
}

/** @param {Rows['indexes'][]} rows */
function indexes(rows) {
  if (rows.length === 0) return empty('No indexes', 'create_index makes a field of the data or metadata fast to search by.');
  return table(rows, (row) => row.name, [
    ['Name', (row) => row.name],
    ['Field', (row) => h('code', {}, row.field)],
    ['Categories', (row) => tags(row.categories) ?? muted('all')],
    ['Types', (row) => tags(row.types) ?? muted('all')],
    ['Built through', (row) => row.position, 'numeric'],
    ['Size', (row) => bytes(row.bytes), 'numeric'],
  ]);
}

/** @param {Visit} visit */
export function storageScreen({ signal: left }) {
  return [
    heading('Storage'),
    card(null, live(left, async (signal) => (await query('storage', signal)).map(sizes), REFRESH_MS)),
    card('Archive policies', live(left, async (signal) => archivePolicies(await query('archive_policies', signal)), REFRESH_MS)),
    card('Retention policies', live(left, async (signal) => retentionPolicies(await query('retention_policies', signal)), REFRESH_MS)),
    card('Indexes', live(left, async (signal) => indexes(await query('indexes', signal)), REFRESH_MS)),
  ];
}
