// Health, and live charts of appends and lag.

import { query } from '../api.js';
import { Series } from '../chart.js';
import { h } from '../dom.js';
import { bytes, count, duration, number } from '../format.js';
import { live } from '../live.js';
import { badge, card, command, consumerLink, empty, facts, heading, muted } from '../widgets.js';

// These outlast the screen, so that a look elsewhere does not empty its charts.
const appends = new Series();
/** @type {Map<string, Series>} */
const lags = new Map();

/** @param {Rows['health'][]} findings */
function health(findings) {
  if (findings.length === 0) return h('p', { class: 'all-well' }, h('span', { class: 'badge good' }, 'healthy'), 'The store has nothing to report.');
  return h('ul', { class: 'findings' }, findings.map((finding) => h('li', {},
    h('p', {}, badge(finding.severity), ' ', h('strong', {}, finding.subject), ' ', finding.problem),
    h('p', { class: 'muted' }, finding.advice),
    command(finding.command))));
}

/** @param {AbortSignal} left */
function activity(left) {
  /** @type {Rows['stats'] | undefined} */
  let earlier;

  return live(left, async (signal) => {
    const [stats] = await query('stats', signal);
    // The counts start again with the server.
    const rate = earlier && stats.appended_events >= earlier.appended_events
      ? (stats.appended_events - earlier.appended_events) / (stats.at - earlier.at) : null;

    earlier = stats;
    if (rate !== null) appends.add(rate);
    return [
      facts({
        'Events a second': number(rate && Math.round(rate)),
        'Events, estimated': number(stats.events),
        'Size': bytes(stats.bytes),
        'Version conflicts': number(stats.conflicts),
      }, 'tiles'),
      appends.chart('Events a second'),
    ];
  }, 1000);
}

/** @param {Rows['consumers']} consumer */
function lagChart({ name, status, lag_events, lag_seconds }) {
  const series = lags.get(name) ?? new Series();

  lags.set(name, series);
  if (lag_events !== null) series.add(lag_events);
  return h('li', { 'data-key': name },
    h('h3', {}, consumerLink(name), badge(status)),
    h('p', {}, lag_events === null ? 'Unknown' : lag_events === 0 ? muted('Up to date')
      : [count(lag_events, 'event'), muted(` · ${duration(lag_seconds)} behind`)]),
    series.chart(`Lag of ${name}`));
}

/** @param {Visit} visit */
export function overviewScreen({ signal: left }) {
  return [
    heading('Overview'),
    h('div', { class: 'columns' },
      card('Appends', activity(left)),
      card('Health', live(left, async (signal) => health(await query('health', signal)), 5000))),
    card('Lag', live(left, async (signal) => {
      const consumers = (await query('consumers', signal)).filter((consumer) => consumer.mode !== 'live');

      return consumers.length > 0 ? h('ul', { class: 'lags' }, consumers.map(lagChart))
        : empty('No consumers yet', 'Each projection and subscription gets a chart here.');
    }, 1000)),
  ];
}
