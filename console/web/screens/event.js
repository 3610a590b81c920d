// One event, and the tree of causes that it is part of.

import { ifAllowed, query } from '../api.js';
import { h } from '../dom.js';
import { number } from '../format.js';
import { FIRST_LENGTH, cutNotice, jsonBlock } from '../json.js';
import { Live, live } from '../live.js';
import { card, command, empty, facts, heading, link, muted, streamLink, time } from '../widgets.js';

const MOST_RELATED = 500;
const DEEPEST_NESTING = 12;
const UNINDEXED_REACH = 50_000;

/** It has to fit in a request. event.sql gives one character more. */
const LONGEST_CORRELATION_ID = 2000;

/** @param {string} text */
const isUuid = (text) => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text);

/** @param {Rows['event']} event */
function eventFacts(event) {
  const { stream, version, causation_id: cause } = event;

  return facts({
    Type: h('strong', {}, link('feed', { type: event.type }, event.type)),
    Stream: streamLink(stream),
    Version: link('stream', { name: stream, version }, number(version)),
    Position: event.position,
    Recorded: time(event.recorded_at),
    'Schema version': event.schema_version,
    Id: h('code', {}, event.id),
    'Caused by': cause !== null && h('code', {}, isUuid(cause) ? link('event', { id: cause }, cause) : cause),
    Tags: event.tags?.map((tag) => link('feed', { tag }, h('code', { class: 'tag' }, tag))),
  });
}

/**
 * Applications write causes too, so one may be missing, or go round in a circle. An event counts as a
 * cause only of later ones, which leaves every event exactly one place in the tree.
 *
 * @param {Rows['correlation'][]} events in order
 * @param {number} current a position
 */
function tree(events, current) {
  const roots = h('ul', { class: 'tree' });
  /** @type {Map<string, {effects: HTMLElement, depth: number}>} */
  const placed = new Map();

  for (const { id, causation_id, position, type, stream, recorded_at } of events) {
    const { effects: list, depth } = placed.get(causation_id?.toLowerCase() ?? '') ?? { effects: roots, depth: 0 };
    const effects = h('ul');

    list.append(h('li', {}, h('div', { 'aria-current': position === current && 'true' },
      h('strong', {}, link('event', { position }, type)), streamLink(stream), time(recorded_at)), effects));
    placed.set(id, depth < DEEPEST_NESTING ? { effects, depth: depth + 1 } : { effects: list, depth });
  }
  return roots;
}

/**
 * @param {AbortSignal} signal
 * @param {Rows['event']} event
 * @param {URLSearchParams} params
 */
async function correlation(signal, event, params) {
  const id = event.correlation_id ?? event.id;

  if (id.length > LONGEST_CORRELATION_ID) return empty('The correlation id is too long to search by');

  const isIndexed = (await ifAllowed(query('indexes', signal)))?.some((index) =>
    index.field === 'metadata.correlation_id' && index.categories === null && index.types === null);
  const isBounded = !isIndexed && !params.has('everywhere');
  const most = Math.trunc(Number(params.get('related'))) || MOST_RELATED;
  const events = await query('correlation', signal, {
    correlation: id,
    first_id: isUuid(id) ? id : null,
    count: most + 1,
    ...(isBounded && { from: event.position - UNINDEXED_REACH, to: event.position + UNINDEXED_REACH }),
  });
  const here = Object.fromEntries(params);

  return [
    events.length > 1 ? tree(events.slice(0, most), event.position)
      : empty('No related events', 'What a handler appends or schedules for this event appears here.'),
    events.length > most && h('p', { class: 'cut' }, `The first ${number(most)} events.`,
      link('event', { ...here, related: most * 10 }, 'Show more')),
    isBounded && h('div', { class: 'notice' },
      h('p', {}, `Only the ${number(UNINDEXED_REACH)} positions on each side were searched. `,
        link('event', { ...here, everywhere: true }, 'Search the whole store'), ', which this index makes fast:'),
      command("SELECT event_store.create_index('correlation', 'metadata.correlation_id');")),
  ];
}

/** @param {Visit} visit */
export function eventScreen({ params, signal: left }) {
  const which = { position: params.get('position'), id: params.get('id') };
  const related = h('div');
  /** @type {number | null} */
  let length = FIRST_LENGTH;
  const showAll = () => {
    length = null;
    details.reload();
  };

  const details = new Live(left, async (signal) => {
    const [event] = await query('event', signal, { ...which, length });

    if (event === undefined) {
      return card(null, empty('There is no such event', 'It may have been deleted or truncated, or be hidden from this role.'));
    }
    if (!related.hasChildNodes()) related.append(card('Correlation', live(left, (own) => correlation(own, event, params))));
    return [
      eventFacts(event),
      h('div', { class: 'columns' },
        card('Data', jsonBlock(event.data), cutNotice(event.data_length, length, showAll)),
        card('Metadata', event.metadata === null ? muted('None')
          : [jsonBlock(event.metadata), cutNotice(event.metadata_length ?? 0, length, showAll)])),
    ];
  });

  return [heading(['Event ', which.position]), details.element, related];
}
