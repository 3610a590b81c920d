// One stream: its timeline, and a projection's state at the version that the slider is on.

import { Failure, ifAllowed, query } from '../api.js';
import { h, patch } from '../dom.js';
import { bytes, count, number } from '../format.js';
import { FIRST_LENGTH, cutNotice, differences, jsonBlock, jsonLine } from '../json.js';
import { Live } from '../live.js';
import {
  address, badge, card, empty, facts, field, heading, link, muted, table, tags, time,
} from '../widgets.js';

const EVENTS_A_PAGE = 25;
const MOST_CHANGES = 100;
const LONGEST_ON_ONE_LINE = 60;

/** @param {Stream} stream */
function streamFacts(stream) {
  return facts({
    Status: badge(stream.status),
    Category: link('streams', { category: stream.category }, stream.category),
    Tenant: stream.tenant !== null && link('streams', { tenant: stream.tenant }, stream.tenant),
    Version: number(stream.version),
    'Truncated before': stream.status !== 'deleted' && stream.first_version > 1 && `version ${number(stream.first_version)}`,
    'Archived through': stream.archived_version > 0 && `version ${number(stream.archived_version)}`,
    Created: time(stream.created_at),
    Timers: link('timers', { stream: stream.stream }, 'Show'),
  });
}

/** @param {Rows['timeline']} event */
function eventData(event) {
  const { data, is_cut, position } = event;

  return [
    data !== null && data !== '{}' && (data.length <= LONGEST_ON_ONE_LINE ? jsonLine(event) : jsonBlock(data)),
    is_cut && h('p', { class: 'cut' }, `${bytes(event.bytes)} of data.`, link('event', { position }, 'See the rest')),
  ];
}

/** @param {ReturnType<typeof differences>} changes */
function changeTable(changes) {
  if (changes.length === 0) return h('p', { class: 'muted' }, 'Nothing.');
  return [
    table(changes.slice(0, MOST_CHANGES), (change) => change.path, [
      ['Field', ({ path }) => h('code', {}, path || 'the state')],
      ['Before', ({ before }) => before === undefined ? muted('absent') : h('del', {}, before)],
      ['After', ({ after }) => after === undefined ? muted('absent') : h('ins', {}, after)],
    ]),
    changes.length > MOST_CHANGES && h('p', { class: 'cut' }, `And ${count(changes.length - MOST_CHANGES, 'other field')}.`),
  ];
}

/** The timeline and the state, and the slider that moves both. */
class History {
  /** @type {HTMLInputElement} */
  #slider = h('input', { type: 'range', 'aria-label': 'Version', oninput: () => this.#choose(this.#slider.valueAsNumber) });
  #back = h('button', { 'aria-label': 'Previous version', onclick: () => this.#choose(this.#version - 1) }, '‹');
  #forward = h('button', { 'aria-label': 'Next version', onclick: () => this.#choose(this.#version + 1) }, '›');
  #caption = h('output');
  #stream;
  #timeline;
  #state;
  /** @type {number | null} null follows the newest */
  #chosen;
  /** @type {string | undefined} */
  #projection;
  /** @type {number | null} */
  #stateLength = FIRST_LENGTH;

  /**
   * @param {Visit} visit
   * @param {Stream} stream
   * @param {string[] | undefined} projections which a limited role cannot list, but may name
   */
  constructor({ params, signal: left }, stream, projections) {
    const named = params.get('projection') ?? '';
    const menu = projections === undefined ? h('input', { value: named, spellcheck: 'false' })
      : h('select', {}, projections.map((name) => h('option', { value: name, selected: name === named }, name)));

    this.#stream = stream;
    this.#chosen = Math.trunc(Number(params.get('version'))) || null;
    this.#projection = menu.value || undefined;
    this.#timeline = new Live(left, (signal) => this.#loadTimeline(signal));
    this.#state = new Live(left, (signal) => this.#loadState(signal));
    menu.onchange = () => {
      this.#projection = menu.value || undefined;
      this.#choose(this.#version);
    };
    this.#showVersion();
    this.element = h('div', { class: 'columns history' },
      card('State',
        h('div', { class: 'stepper' }, this.#back, this.#slider, this.#forward, this.#caption),
        projections?.length !== 0 && field('Projection', menu), this.#state.element),
      card('Timeline', this.#timeline.element));
  }

  get #first() {
    return Math.min(this.#stream.first_version, this.#stream.version);
  }

  get #version() {
    return Math.max(this.#first, Math.min(this.#chosen ?? Infinity, this.#stream.version));
  }

  /** @param {Stream} stream */
  update(stream) {
    if (JSON.stringify(stream) === JSON.stringify(this.#stream)) return;
    this.#stream = stream;
    this.#refresh();
  }

  /** @param {number} version */
  #choose(version) {
    this.#chosen = version;
    this.#chosen = this.#version;
    this.#stateLength = FIRST_LENGTH;
    this.#refresh();
    history.replaceState(null, '',
      address('stream', { name: this.#stream.stream, version: this.#chosen, projection: this.#projection }));
  }

  #refresh() {
    this.#showVersion();
    this.#timeline.reload();
    this.#state.reload();
  }

  #showVersion() {
    Object.assign(this.#slider, { min: this.#first, max: this.#stream.version, value: this.#version });
    this.#back.ariaDisabled = String(this.#version === this.#first);
    this.#forward.ariaDisabled = String(this.#version === this.#stream.version);
    patch(this.#caption, ['Version ', h('strong', {}, number(this.#version)), ` of ${number(this.#stream.version)}`]);
  }

  /** @param {AbortSignal} signal */
  async #loadTimeline(signal) {
    const last = this.#stream.version;
    const newest = last - Math.floor((last - this.#version) / EVENTS_A_PAGE) * EVENTS_A_PAGE;
    const oldest = Math.max(this.#first, newest - EVENTS_A_PAGE + 1);
    const events = await query('timeline', signal, { name: this.#stream.stream, oldest, newest });

    if (events.length === 0) return empty('No events are left', 'They were truncated.');
    return [
      h('ol', { class: 'timeline' }, events.map((event) => h('li', {
        'data-key': event.version,
        'aria-current': event.version === this.#version && 'step',
        class: event.version > this.#version && 'later',
      },
      h('header', {},
        h('button', { 'aria-label': `Go to version ${event.version}`, onclick: () => this.#choose(event.version) }, event.version),
        link('event', { position: event.position }, event.type), tags(event.tags), time(event.recorded_at)),
      eventData(event)))),
      (newest < last || oldest > this.#first) && h('nav', { class: 'pager', 'aria-label': 'Pages' },
        newest < last && h('button', { onclick: () => this.#choose(newest + 1) }, 'Newer'),
        oldest > this.#first && h('button', { onclick: () => this.#choose(oldest - 1) }, 'Older')),
    ];
  }

  /** @param {AbortSignal} signal */
  async #loadState(signal) {
    if (this.#projection === undefined) {
      return empty('No state to show', 'That takes the name of a projection whose reducer reads this category, keyed by stream.');
    }

    const version = this.#version;
    const values = { projection: this.#projection, name: this.#stream.stream, length: this.#stateLength };
    const [[now], [before]] = await Promise.all([
      query('state', signal, { ...values, version }),
      query('state', signal, { ...values, version: version - 1 }).catch((error) => {
        if (error instanceof Failure && error.sqlstate === 'VE009') return [undefined];
        throw error;
      }),
    ]);
    const showAll = () => {
      this.#stateLength = null;
      this.#state.reload();
    };
    const cut = cutNotice(Math.max(now.length ?? 0, before?.length ?? 0), this.#stateLength, showAll);
    const changes = before && !cut ? differences(before.state, now.state) : undefined;

    return [
      now.state === null ? empty('No row at this version') : jsonBlock(now.state, new Set(changes?.map(({ path }) => path))),
      cut,
      h('h3', {}, `What version ${number(version)} changed`),
      h('div', { class: 'changes' }, changes ? changeTable(changes)
        : h('p', { class: 'muted' }, cut ? 'Show all of the state to compare it.' : 'The state before it was truncated.')),
    ];
  }
}

/** @param {Visit} visit */
export function streamScreen(visit) {
  const name = visit.params.get('name') ?? '';
  const body = h('div');
  /** @type {History | undefined} */
  let shown;

  const summary = new Live(visit.signal, async (signal) => {
    const [stream] = await query('stream', signal, { name });

    if (stream === undefined || stream.version === 0 || stream.status === 'deleted') {
      shown = undefined;
      body.replaceChildren();
      return stream === undefined
        ? card(null, empty('There is no such stream', link('streams', { prefix: name }, 'Search for names that start like this')))
        : [streamFacts(stream), card(null, empty(stream.status === 'deleted' ? 'This stream was deleted' : 'This stream has no events'))];
    }
    if (shown === undefined) {
      const reducers = await ifAllowed(query('reducers', signal, { category: stream.category }));

      shown = new History(visit, stream, reducers?.map((reducer) => reducer.name));
      body.replaceChildren(shown.element);
    }
    shown.update(stream);
    return streamFacts(stream);
  }, 2000);

  return [heading(name), summary.element, body];
}
