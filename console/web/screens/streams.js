// The search for streams.

import { query } from '../api.js';
import { categoryField } from '../category_field.js';
import { number } from '../format.js';
import { live } from '../live.js';
import { search } from '../search.js';
import {
  address, badge, card, empty, field, filters, heading, input, link, pager, searching, streamLink, table, time,
} from '../widgets.js';

/** @param {Rows['streams'][]} streams */
function streamTable(streams) {
  return streams.length > 0 && table(streams, (row) => row.stream, [
    ['Stream', (row) => streamLink(row.stream)],
    ['Category', (row) => link('streams', { category: row.category }, row.category)],
    streams.some((row) => row.tenant !== null) &&
      ['Tenant', ({ tenant }) => tenant !== null && link('streams', { tenant }, tenant)],
    ['Version', (row) => number(row.version), 'numeric'],
    ['Status', (row) => badge(row.status)],
    ['Created', (row) => time(row.created_at)],
  ]);
}

/** @param {Visit} visit */
export function streamsScreen(visit) {
  const { params } = visit;
  const filter = { prefix: params.get('prefix'), category: params.get('category'), tenant: params.get('tenant') };
  const isFiltered = Object.values(filter).some((value) => value !== null);

  return [
    heading('Streams'),
    filters('streams', isFiltered,
      field('Name starts with', input(params, 'prefix')), categoryField(visit), field('Tenant', input(params, 'tenant'))),
    card(null, live(visit.signal, async (signal, showMeanwhile) => {
      const { rows, hasMore } = await search(params.get('after'), async (after, distance, count) => {
        const [end] = filter.tenant === null ? [] : await query('stream_ahead', signal, { ...filter, after, distance });

        return { rows: await query('streams', signal, { ...filter, after, through: end?.stream, count }), next: end?.stream };
      }, (found, place) => showMeanwhile([streamTable(found), searching('Searching, now at ', place)]));

      return [
        streamTable(rows) || (isFiltered || params.has('after') ? empty('No streams match', 'Names are case-sensitive.')
          : empty('No streams yet', 'A stream begins with the first event that is appended to it.')),
        pager({
          'First page': params.has('after') && address('streams', filter),
          'Next page': hasMore && address('streams', { ...filter, after: rows.at(-1)?.stream }),
        }),
      ];
    })),
  ];
}
