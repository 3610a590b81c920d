// The table of parked keys, of one consumer or of all.

import { actionButton, mayDoAny } from './actions.js';
import { query } from './api.js';
import { h } from './dom.js';
import { number } from './format.js';
import { live } from './live.js';
import { PAGE_SIZE } from './search.js';
import { consumerLink, empty, errorText, link, muted, table, time } from './widgets.js';

/**
 * @param {AbortSignal} left
 * @param {string | null} name of one consumer
 * @param {string | null} prefix of the keys
 */
export function deadLetters(left, name, prefix) {
  return live(left, async (signal) => {
    const letters = await query('dead_letters', signal, { name, key: prefix, count: PAGE_SIZE + 1 });

    if (letters.length === 0) {
      return prefix === null ? empty('No dead letters', 'A key that fails on an event is parked, and listed here.')
        : empty('No parked keys match');
    }
    return [
      table(letters.slice(0, PAGE_SIZE), (row) => [row.consumer, row.key, row.position], [
        name === null && ['Consumer', (row) => consumerLink(row.consumer)],
        ['Key', (row) => h('code', {}, row.key)],
        ['Event', ({ position, type }) => position !== null && link('event', { position }, [type, ' ', muted(position)])],
        ['Error', errorText, 'wide'],
        ['Attempts', (row) => number(row.attempts), 'numeric'],
        ['Held', (row) => number(row.held_events), 'numeric'],
        ['Failed', (row) => time(row.failed_at)],
        mayDoAny('retry', 'skip') && ['Actions', ({ consumer, key, position }) => [
          actionButton('retry', { name: consumer, key }),
          position !== null && actionButton('skip', { name: consumer, position }),
        ], 'actions'],
      ]),
      letters.length > PAGE_SIZE && h('p', { class: 'cut' },
        `Only ${PAGE_SIZE} are shown. ${name === null ? 'Open a consumer to search its keys.' : 'Search for a key to find others.'}`),
    ];
  }, 2000);
}
