// One projection or subscription.

import { actionButton } from '../actions.js';
import { query } from '../api.js';
import { deadLetters } from '../dead_letters.js';
import { h } from '../dom.js';
import { count, duration, number } from '../format.js';
import { live } from '../live.js';
import {
  badge, card, empty, errorText, eventLink, facts, field, filters, heading, input, link, muted, table, tags, time,
} from '../widgets.js';

const FUNCTIONS = ['reducer', 'handler', 'key', 'reset'];
const MOST_KEYS_WITHOUT_SEARCH = 10;

/** @param {Rows['consumer']} consumer */
function buttons({ name, kind, status, parked_keys, rebuild, definition }) {
  const isStopped = status === 'paused' || status === 'failed';
  const runsInBackground = rebuild !== null || (definition.mode !== 'inline' && definition.mode !== 'live');
  const canReplay = kind === 'projection' && definition.mode !== 'live' && (definition.handler === null || definition.reset !== null);

  return h('div', { class: 'buttons' },
    (isStopped || runsInBackground) && actionButton(isStopped ? 'resume' : 'pause', { name }),
    parked_keys > 0 && actionButton('retry', { name }, 'Retry all'),
    canReplay && actionButton(rebuild ? 'cancel_rebuild' : 'rebuild', { name }));
}

/** @param {Rows['consumer']} consumer */
function trouble(consumer) {
  const { name, status, error_position: position } = consumer;

  return consumer.sqlstate !== null && h('div', { class: 'notice bad' },
    h('strong', {}, status === 'failed' ? 'Stopped' : 'Failing', position !== null && [' at event ', eventLink(position)]),
    h('p', {}, errorText(consumer)),
    status === 'failed' && position !== null && h('p', {}, actionButton('skip', { name, position })));
}

/** @param {NonNullable<Rows['consumer']['rebuild']>} rebuild */
function progress({ done, total, rate, seconds_left }) {
  return card('Rebuild',
    h('progress', { value: total !== null && done, max: total || 1, 'aria-label': 'Rebuild' }),
    h('p', {}, `${number(done)} of ${total === null ? 'an unknown number of events' : count(total, 'event')}`,
      seconds_left !== null && muted(` · ${number(rate)} a second · ${duration(seconds_left)} left`)));
}

/** @param {Rows['consumer']['definition']} definition */
function settings(definition) {
  const entries = Object.entries(definition).sort(([a], [b]) => a.localeCompare(b)).map(([name, value]) => {
    if (Array.isArray(value)) return [name, value.length > 0 && tags(value)];
    // A function's parameters are in its code, which is beside this.
    return [name, value !== null && String(value).replace(/\([^()]*\)$/, (list) => FUNCTIONS.includes(name) ? '' : list)];
  });

  return facts(Object.fromEntries(entries), 'pairs');
}

/** @param {Rows['leases'][]} leases */
function leaseTable(leases) {
  if (leases.length === 0) return empty('No batches are out', 'A batch is listed from receive until its ack.');
  return table(leases, (row) => row.partition, [
    ['Partition', (row) => row.partition, 'numeric'],
    ['Holder', (row) => [row.application_name, muted(` ${row.role}`, row.pid !== null && `, process ${row.pid}`)]],
    ['Events', (row) => number(row.events), 'numeric'],
    ['Through', (row) => eventLink(row.last_position), 'numeric'],
    ['Attempt', (row) => row.attempt, 'numeric'],
    ['Expires', (row) => row.expired ? badge('expired') : time(row.expires_at)],
  ]);
}

/** @param {Rows['skipped'][]} skipped */
function skippedTable(skipped) {
  if (skipped.length === 0) return empty('Nothing was skipped');
  return table(skipped, (row) => [row.position, row.key], [
    ['Event', (row) => eventLink(row.position)],
    ['Key', (row) => row.key === null ? muted('every key') : h('code', {}, row.key)],
    ['By', (row) => row.skipped_by],
    ['Skipped', (row) => time(row.skipped_at)],
  ]);
}

/**
 * @param {Visit} visit
 * @param {Rows['consumer']} consumer
 * @param {HTMLElement} keySearch
 */
function details({ params, signal: left }, { name, kind }, keySearch) {
  return [
    card('Dead letters', keySearch, deadLetters(left, name, params.get('key'))),
    kind === 'subscription' && card('Leases', live(left, async (signal) => leaseTable(await query('leases', signal, { name })), 1000)),
    h('div', { class: 'columns definition' },
      card('Definition', live(left, async (signal) =>
        (await query('consumer', signal, { name })).map((row) => settings(row.definition)), 10_000)),
      h('div', {},
        kind === 'projection' && card('Code', live(left, async (signal) => {
          const functions = await query('code', signal, { name });

          return functions.length > 0 ? functions.map(({ source }) => h('pre', {}, source.trim())) : empty('Its functions are missing');
        }, 10_000)),
        card('Latest skipped events', live(left, async (signal) => skippedTable(await query('skipped', signal, { name })), 5000)))),
  ];
}

/** @param {Visit} visit */
export function consumerScreen(visit) {
  const { params } = visit;
  const name = params.get('name') ?? '';
  const body = h('div');
  const keySearch = h('div', { hidden: !params.has('key') },
    filters('consumer', false, input(params, 'name', { type: 'hidden' }), field('Key starts with', input(params, 'key'))));

  return [heading(name), live(visit.signal, async (signal) => {
    const [consumer] = await query('consumer', signal, { name });

    body.hidden = consumer === undefined;
    if (consumer === undefined) return card(null, empty('There is no such consumer', link('consumers', {}, 'See those that there are')));
    if (!body.hasChildNodes()) body.append(h('div', {}, details(visit, consumer, keySearch)));
    if (consumer.parked_keys > MOST_KEYS_WITHOUT_SEARCH) keySearch.hidden = false;
    return [
      h('div', { class: 'summary' }, facts({
        Status: badge(consumer.status),
        Kind: consumer.kind,
        Position: consumer.position,
        'Lag in events': number(consumer.lag_events),
        'Lag in time': duration(consumer.lag_seconds),
        'Parked keys': number(consumer.parked_keys),
      }), buttons(consumer)),
      trouble(consumer),
      consumer.rebuild && progress(consumer.rebuild),
    ];
  }, 1000), body];
}
