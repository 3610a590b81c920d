// A region of a screen that loads its own content. It alone decides what loading, failing and
// recovering look like, so one query that fails leaves the rest of its screen working.

import { Failure, isRefusal } from './api.js';
import { h, patch } from './dom.js';

const OUTAGE_RETRY_MS = 1000;
const ERROR_RETRY_MS = 10_000;

/** @param {unknown} error */
export function describeFailure(error) {
  const failure = error instanceof Failure ? error : new Failure({ message: String(error) });
  const isRefused = isRefusal(failure);

  return h('div', { class: isRefused ? 'notice' : 'notice bad', role: 'alert' },
    h('strong', {}, isRefused ? 'This role is not allowed here' : failure.message),
    failure.sqlstate && h('code', { class: 'tag' }, failure.sqlstate),
    [isRefused && failure.message, failure.detail, failure.hint].map((text) => text && h('p', {}, text)),
    failure.sqlstate === '57014' && h('p', {}, 'Narrow the search, or start the console with a longer --timeout.'));
}

export class Live {
  element = h('div', { class: 'live', 'aria-busy': 'true' }, h('p', { class: 'loading' }, 'Loading…'));
  #attempt = new AbortController();
  #left;
  #load;
  #every;

  /**
   * @param {AbortSignal} left fires when the screen is left
   * @param {(signal: AbortSignal, showMeanwhile: (content: Content) => void) => Promise<Content>} load
   * @param {number} every the milliseconds between loads, or 0 for one load
   */
  constructor(left, load, every = 0) {
    this.#left = left;
    this.#load = load;
    this.#every = every;
    if (every > 0) addEventListener('changed', () => this.reload(), { signal: left });
    this.reload();
  }

  /** Gives up the load that is under way, and the next one. */
  stop() {
    this.#attempt.abort();
    this.element.setAttribute('aria-busy', 'false');
  }

  async reload() {
    this.stop();
    this.#attempt = new AbortController();
    const signal = AbortSignal.any([this.#left, this.#attempt.signal]);
    let delay = this.#every;

    // A region that changes by itself would flicker.
    if (delay === 0 || this.element.querySelector('.loading')) this.element.setAttribute('aria-busy', 'true');
    try {
      // The caller finishes setting up first, so that a load may refer to its own region.
      await null;
      const content = await this.#load(signal, (meanwhile) => patch(this.element, meanwhile));
      signal.throwIfAborted();
      patch(this.element, content);
      this.element.classList.remove('outdated');
    } catch (error) {
      if (signal.aborted) return;
      delay = this.#showFailure(error);
    }
    this.element.setAttribute('aria-busy', 'false');
    if (delay > 0) this.#reloadLater(delay, signal);
  }

  /**
   * Returns the milliseconds until the next try, or 0 for none.
   *
   * @param {unknown} error
   */
  #showFailure(error) {
    const isOutage = error instanceof Failure && error.isOutage;

    this.element.classList.toggle('outdated', isOutage);
    if (isOutage) return OUTAGE_RETRY_MS;
    if (!(error instanceof Failure)) reportError(error);

    const notice = describeFailure(error);
    notice.append(h('p', {}, h('button', { onclick: () => this.reload() }, 'Try again')));
    patch(this.element, notice);

    // Each refusal is a line in the server's log.
    return this.#every > 0 && !isRefusal(error) ? ERROR_RETRY_MS : 0;
  }

  /**
   * A tab that nobody looks at asks nothing of the database.
   *
   * @param {number} delay
   * @param {AbortSignal} signal
   */
  #reloadLater(delay, signal) {
    setTimeout(() => {
      if (signal.aborted) return;
      if (document.hidden) document.addEventListener('visibilitychange', () => this.reload(), { signal });
      else this.reload();
    }, delay);
  }
}

/** @param {ConstructorParameters<typeof Live>} parameters */
export function live(...parameters) {
  return new Live(...parameters).element;
}
