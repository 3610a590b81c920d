// The timers that have yet to fire.

import { actionButton, mayDoAny } from '../actions.js';
import { ifAllowed, query } from '../api.js';
import { h } from '../dom.js';
import { count, fromNow } from '../format.js';
import { jsonLine } from '../json.js';
import { live } from '../live.js';
import { PAGE_SIZE } from '../search.js';
import {
  address, card, empty, errorText, field, filters, heading, input, muted, pager, streamLink, table, tags, time,
} from '../widgets.js';

/** @param {Rows['timer_backlog']} backlog */
function backlogNotice({ overdue_streams, overdue_since, failing_streams, failing_since }) {
  // Every timer is overdue for a moment.
  const isLate = overdue_since !== null && Date.now() - Date.parse(overdue_since) > 5000;

  return (isLate || failing_streams > 0) && h('div', { class: 'notice bad' },
    isLate && h('p', {}, `Timers are overdue in ${count(overdue_streams, 'stream')}, since `, time(overdue_since), '.'),
    failing_streams > 0 && h('p', {}, `Timers are failing in ${count(failing_streams, 'stream')}, since `, time(failing_since), '.'));
}

/** @param {Rows['timers'][]} timers */
function timerTable(timers) {
  return table(timers, (row) => [row.stream, row.name], [
    ['Stream', (row) => streamLink(row.stream)],
    ['Name', (row) => row.name],
    ['Due', (row) => [time(row.due_at), ' ', h('span', { class: 'muted nowrap' }, fromNow(row.due_at))]],
    ['Event', (row) => [h('strong', {}, row.type), row.data !== '{}' && jsonLine(row)]],
    ['Unless', (row) => tags(row.unless)],
    timers.some((row) => row.error !== null) &&
      ['Error', (row) => row.error !== null && [errorText(row), muted(count(row.attempts, 'attempt'))], 'wide'],
    mayDoAny('cancel_timer') && ['Actions', ({ stream, name }) => actionButton('cancel_timer', { stream, name }), 'actions'],
  ]);
}

/** @param {Visit} visit */
export function timersScreen({ params, signal: left }) {
  const filter = { prefix: params.get('prefix'), stream: params.get('stream'), failing: params.get('failing') };
  const place = { after: params.get('after'), after_due: params.get('after_due'), after_name: params.get('after_name') };
  const isFiltered = Object.values(filter).some((value) => value !== null);

  return [
    heading(filter.stream === null ? 'Timers' : `Timers of ${filter.stream}`),
    filters('timers', isFiltered, input(params, 'stream', { type: 'hidden' }),
      field('Stream starts with', input(params, 'prefix')),
      h('label', { class: 'check' }, h('input', { type: 'checkbox', name: 'failing', checked: params.has('failing') }), 'Failing only')),
    live(left, async (signal) => (await ifAllowed(query('timer_backlog', signal)))?.map(backlogNotice), 5000),
    card(null, live(left, async (signal) => {
      const timers = await query('timers', signal, { ...filter, ...place, count: PAGE_SIZE + 1 });
      const last = timers[PAGE_SIZE - 1];

      return [
        timers.length > 0 ? timerTable(timers.slice(0, PAGE_SIZE))
          : isFiltered || place.after !== null ? empty('No timers match') : empty('No timers are set', 'A timer is listed from set_timer until it fires.'),
        pager({
          'First page': place.after !== null && address('timers', filter),
          'Next page': timers.length > PAGE_SIZE &&
            address('timers', { ...filter, after: last.stream, after_due: last.due_at, after_name: last.name }),
        }),
      ];
    }, 2000)),
  ];
}
