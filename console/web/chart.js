// A live chart of the last minute. The store keeps no history of rates or lag, so the page samples them.

import { h, svg } from './dom.js';
import { number } from './format.js';

const WINDOW_MS = 60_000;
const LONGEST_GAP_MS = 5000;

export class Series {
  /** @type {{at: number, value: number}[]} */
  #samples = [];

  /** @param {number} value */
  add(value) {
    const at = Date.now();

    this.#samples = [...this.#samples.filter((sample) => sample.at >= at - WINDOW_MS), { at, value }];
  }

  /** The samples in unbroken stretches, since nothing is known of the time when nobody looked. */
  #stretches() {
    /** @type {{at: number, value: number}[][]} */
    const stretches = [];

    this.#samples.forEach((sample, i) => {
      if (i === 0 || sample.at - this.#samples[i - 1].at > LONGEST_GAP_MS) stretches.push([]);
      stretches.at(-1)?.push(sample);
    });
    return stretches;
  }

  /** @param {string} label */
  chart(label) {
    const peak = Math.max(0, ...this.#samples.map((sample) => sample.value));
    const unit = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
    const top = Math.max(10, (Math.floor(peak / unit) + 1) * unit);
    const now = Date.now();
    const shapes = this.#stretches().map((samples) => {
      const points = samples.map(({ at, value }) => [100 - 100 * (now - at) / WINDOW_MS, 100 - 100 * value / top]);
      const line = `M${points[0]}L${points.join('L')}`;

      return [svg('path', { class: 'area', d: `${line}V100H${points[0][0]}Z` }), svg('path', { class: 'line', d: line })];
    });

    return h('div', { class: 'chart', role: 'img', 'aria-label': `${label}: at most ${number(peak)} in the last minute` },
      h('div', { class: 'scale' }, h('span', {}, number(top)), h('span', {}, 0)),
      svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none' },
        svg('path', { class: 'grid', d: 'M0,0H100M0,50H100M0,100H100' }), shapes),
      h('div', { class: 'times' }, h('span', {}, 'a minute ago'), h('span', {}, 'now')));
  }
}
