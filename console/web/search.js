// A search that no index serves may have to pass over a whole store. It goes in steps of a bounded
// size, so that it shows what it has found at once, meets no timeout, and ends when its screen is left.

export const PAGE_SIZE = 50;

const STEP_MS = 500;
const FIRST_SPAN = 50_000;
const MOST_GROWTH = 8;

/**
 * Returns a page of rows, and whether another follows.
 *
 * @template Row, Place
 * @param {Place} start
 * @param {(from: Place, span: number, count: number) => Promise<{rows: Row[], next?: Place, metGap?: boolean}>} step
 *   looks at "span" candidates for up to "count" rows, and has no next place at the end. If it met a
 *   gap, it had fewer to look at, and its speed says nothing of how long the next step may be.
 * @param {(rows: Row[], place: Place) => void} onProgress
 */
export async function search(start, step, onProgress) {
  /** @type {Row[]} */
  const found = [];

  for (let place = start, span = FIRST_SPAN; ;) {
    const began = performance.now();
    const { rows, next, metGap } = await step(place, span, PAGE_SIZE + 1 - found.length);

    found.push(...rows);
    if (found.length > PAGE_SIZE || next === undefined) {
      return { rows: found.slice(0, PAGE_SIZE), hasMore: found.length > PAGE_SIZE };
    }
    onProgress(found, next);
    place = next;
    const growth = Math.min(metGap ? 1 : MOST_GROWTH, STEP_MS / (performance.now() - began));
    span = Math.max(FIRST_SPAN, Math.round(span * growth));
  }
}
