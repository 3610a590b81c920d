// The newest events that match a filter, as they arrive, and the pages before them.

import { query } from '../api.js';
import { categoryField } from '../category_field.js';
import { h, patch } from '../dom.js';
import { localTime, number } from '../format.js';
import { jsonLine } from '../json.js';
import { Live } from '../live.js';
import { PAGE_SIZE, search } from '../search.js';
import {
  address, card, empty, eventLink, field, filters, heading, input, link, pager, searching, streamLink, table, time,
} from '../widgets.js';

const FILTERS = ['category', 'tenant', 'type', 'tag', 'since', 'until', 'index', 'value'];

/** @param {string[] | null} names */
function sqlArray(names) {
  return names && `{${names.map((name) => `"${name.replaceAll(/["\\]/g, '\\$&')}"`)}}`;
}

/**
 * An index serves only a query that keeps to its categories and types.
 *
 * @param {Rows['indexes']} index
 */
function indexConditions({ field: path, categories, types }) {
  const [column, ...steps] = path.split('.');

  return { [`${column}_path`]: steps.join('.'), index_categories: sqlArray(categories), index_types: sqlArray(types) };
}

/** @param {Visit} visit */
function indexField({ params, signal }) {
  const chosen = params.get('index');
  const menu = h('select', { name: 'index' },
    h('option', { value: '' }, 'None'), chosen !== null && h('option', { value: chosen, selected: true }, chosen));

  query('indexes', signal).then((indexes) => {
    for (const { name, field: path } of indexes) {
      const label = `${path} (${name})`;

      if (name === chosen) menu.options[1].text = label;
      else menu.append(h('option', { value: name }, label));
    }
  }, () => { /* The other filters work without it. */ });
  return field('Indexed field', menu);
}

/**
 * @param {URLSearchParams} params
 * @param {string} name
 */
function timeInput(params, name) {
  const value = params.get(name);

  return input(params, name, { type: 'datetime-local', step: 1, value: value && localTime(value) });
}

/** @param {Rows['feed'][]} events */
function eventTable(events) {
  return events.length > 0 && h('div', { class: 'feed' }, table(events, (event) => event.position, [
    ['Position', (event) => eventLink(event.position), 'numeric'],
    ['Recorded', (event) => time(event.recorded_at)],
    ['Stream', (event) => streamLink(event.stream)],
    ['Version', ({ stream, version }) => link('stream', { name: stream, version }, version), 'numeric'],
    ['Type', ({ position, type }) => h('strong', {}, link('event', { position }, type))],
    ['Data', jsonLine],
  ]));
}

/** Remembers how far it has searched, so that each later load looks only at what is new. */
class Tail {
  /** @type {Rows['feed'][]} */
  events = [];
  hasOlder = false;
  #settledThrough = 0;

  /**
   * @param {AbortSignal} signal
   * @param {Values} conditions
   * @param {number} before
   * @param {(events: Rows['feed'][], position: number) => void} onProgress
   */
  async advance(signal, conditions, before, onProgress) {
    const [{ head, last }] = await query('feed_bounds', signal);
    // A store that has gone back was restored or reset.
    const floor = last < (this.events.at(0)?.position ?? 0) ? 0 : this.#settledThrough;
    const { rows, hasMore } = await search(Math.min(last, before - 1), async (through, span, count) => {
      const after = Math.max(floor, through - span);
      const found = await query('feed', signal, { ...conditions, after, through, count });

      if (found.length === count || after === floor) return { rows: found };

      // Positions jump far ahead at each start of the server, so go on from an event that exists.
      const [{ last: next }] = await query('feed_bounds', signal, { through: after });
      return { rows: found, next: next > floor ? next : undefined, metGap: after - next > span };
    }, floor === 0 ? onProgress : () => {});
    const events = [...rows, ...this.events.filter((event) => event.position <= floor)];

    this.hasOlder = hasMore || events.length > PAGE_SIZE || (floor > 0 && this.hasOlder);
    this.events = events.slice(0, PAGE_SIZE);
    // Beyond the head, an open append may yet commit events below those that we have.
    this.#settledThrough = Math.min(head, last);
  }
}

/** @param {Visit} visit */
export function feedScreen(visit) {
  const { params } = visit;
  const filter = Object.fromEntries(FILTERS.map((name) => [name, params.get(name)]));
  const isFiltered = FILTERS.some((name) => params.has(name));
  const before = Math.trunc(Number(params.get('before'))) || Infinity;
  const tail = new Tail();
  const controls = h('div', { class: 'buttons' });

  const results = new Live(visit.signal, async (signal, showMeanwhile) => {
    const indexes = filter.index === null ? [] : await query('indexes', signal);
    const index = indexes.find(({ name }) => name === filter.index);

    if (filter.index !== null && index === undefined) return empty('There is no such index', 'It may have been dropped.');
    if ((filter.index === null) !== (filter.value === null)) return empty('Give both an indexed field and its value');
    await tail.advance(signal, { ...filter, ...(index && indexConditions(index)) }, before, (found, position) =>
      showMeanwhile([eventTable(found), searching(`Searching, now at position ${number(position)}`)]));
    return [
      eventTable(tail.events) ||
        empty(isFiltered || before < Infinity ? 'No events match' : 'No events yet', before === Infinity && 'New ones appear here as they are appended.'),
      pager({
        Newest: before < Infinity && address('feed', filter),
        Older: tail.hasOlder && address('feed', { ...filter, before: tail.events.at(-1)?.position }),
      }),
    ];
  }, before === Infinity ? 1000 : 0);

  /** @param {boolean} isPaused */
  const showControls = (isPaused) => patch(controls, [
    h('span', { class: isPaused ? 'badge' : 'badge good' }, isPaused ? 'paused' : 'live'),
    h('button', {
      onclick: () => {
        // A paused feed's address names the events that it shows.
        const newest = tail.events.at(0)?.position;

        if (isPaused) results.reload();
        else results.stop();
        history.replaceState(null, '', address('feed', { ...filter, before: isPaused || newest === undefined ? null : newest + 1 }));
        showControls(!isPaused);
      },
    }, isPaused ? 'Resume' : 'Pause'),
  ]);

  if (before === Infinity) showControls(false);
  else patch(controls, [h('span', { class: 'badge' }, 'paused'), h('a', { class: 'button', href: address('feed', filter) }, 'Resume')]);
  return [
    heading('Feed', controls),
    filters('feed', isFiltered,
      categoryField(visit), field('Type', input(params, 'type')), field('Tag', input(params, 'tag')),
      field('Tenant', input(params, 'tenant')), h('span', { class: 'break' }),
      field('From', timeInput(params, 'since')), field('Until', timeInput(params, 'until')),
      indexField(visit), field('Equals', input(params, 'value'))),
    card(null, results.element),
  ];
}
