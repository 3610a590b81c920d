// Every projection and subscription, and their dead letters.

import { query } from '../api.js';
import { deadLetters } from '../dead_letters.js';
import { h } from '../dom.js';
import { duration, number } from '../format.js';
import { live } from '../live.js';
import { badge, card, consumerLink, empty, heading, muted, table } from '../widgets.js';

/** @param {Visit} visit */
export function consumersScreen({ signal: left }) {
  return [
    heading('Consumers'),
    card(null, live(left, async (signal) => {
      const consumers = await query('consumers', signal);

      if (consumers.length === 0) return empty('No consumers yet', 'Declare one with create_projection or create_subscription.');
      return table(consumers, (row) => row.name, [
        ['Name', (row) => h('strong', {}, consumerLink(row.name))],
        ['Kind', (row) => [row.kind, row.mode && muted(` · ${row.mode}`)]],
        ['Status', (row) => badge(row.status)],
        ['Position', (row) => row.position ?? '–', 'numeric'],
        ['Lag in events', (row) => number(row.lag_events), 'numeric'],
        ['Lag in time', (row) => duration(row.lag_seconds), 'numeric'],
        ['Parked keys', (row) => h('span', { class: row.parked_keys > 0 && 'error' }, number(row.parked_keys)), 'numeric'],
      ]);
    }, 1000)),
    card('Dead letters', deadLetters(left, null, null)),
  ];
}
