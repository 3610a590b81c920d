// Shows and compares JSON without parsing it into values. So a number keeps every digit, keys keep
// their order, and a text that was cut short can be shown as far as it goes.

import { h } from './dom.js';
import { bytes, number } from './format.js';

/** How much of a value a screen asks for at first. */
export const FIRST_LENGTH = 20_000;

const LONGEST_IN_COLOUR = 200_000;
const DEEPEST_INDENT = 40;

/**
 * The last string may lack its end.
 *
 * @param {string} text
 */
function* tokensOf(text) {
  const start = /\{\}|\[\]|[{}[\],:"]|[^\s{}[\],:"]+/g;

  for (let match; (match = start.exec(text));) {
    if (match[0] === '"') {
      let end = start.lastIndex;
      while (end < text.length && text[end] !== '"') end += text[end] === '\\' ? 2 : 1;
      start.lastIndex = end + 1;
    }
    yield text.slice(match.index, start.lastIndex);
  }
}

/**
 * Yields each token with its kind. A value that holds no other also has its path.
 *
 * @param {string} text
 * @returns {Generator<{token: string, kind: string, depth: number, path?: string}>}
 */
function* walk(text) {
  /** @type {{path: string, member: string | number | null}[]} A null member is a key that comes next. */
  const open = [];
  const pathHere = () => {
    const { path, member } = open.at(-1) ?? { path: '', member: null };
    if (member === null) return path;
    return typeof member === 'number' ? `${path}[${member}]` : `${path}${path && '.'}${member}`;
  };

  for (const token of tokensOf(text)) {
    const parent = open.at(-1);

    if (token === '{' || token === '[') {
      open.push({ path: pathHere(), member: token === '[' ? 0 : null });
      yield { token, kind: 'open', depth: open.length };
    } else if (token === '}' || token === ']') {
      open.pop();
      yield { token, kind: 'close', depth: open.length };
    } else if (token === ',' || token === ':') {
      if (parent && token === ',') parent.member = typeof parent.member === 'number' ? parent.member + 1 : null;
      yield { token, kind: token, depth: open.length };
    } else if (parent?.member === null) {
      parent.member = /^"[\w-]+"$/.test(token) ? token.slice(1, -1) : token;
      yield { token, kind: 'key', depth: open.length };
    } else {
      const kind = token[0] === '"' ? 'string' : /^[-\d]/.test(token) ? 'number' : 'word';
      yield { token, kind, depth: open.length, path: pathHere() };
    }
  }
}

/**
 * @param {string} text
 * @param {(depth: number) => string} lineBreak
 * @param {Set<string>} marked
 */
function layOut(text, lineBreak, marked) {
  const inColour = text.length <= LONGEST_IN_COLOUR;
  const pieces = [...walk(text).map(({ token, kind, depth, path }) => {
    if (kind === 'open' || kind === ',') return token + lineBreak(depth);
    if (kind === 'close') return lineBreak(depth) + token;
    if (kind === ':') return ': ';
    return inColour ? h(path !== undefined && marked.has(path) ? 'mark' : 'span', { class: kind }, token) : token;
  })];

  return inColour ? pieces : pieces.join('');
}

/**
 * @param {string} text
 * @param {Set<string>} marked the paths to highlight
 */
export function jsonBlock(text, marked = new Set()) {
  return h('pre', { class: 'json', tabindex: text.length > 2000 && 0 },
    layOut(text, (depth) => `\n${'  '.repeat(Math.min(depth, DEEPEST_INDENT))}`, marked));
}

/** @param {Excerpt} excerpt */
export function jsonLine({ data, bytes: size }) {
  if (data === null) return h('span', { class: 'muted' }, `${bytes(size)} of data`);
  return h('code', { class: 'json line' }, layOut(data, () => ' ', new Set()));
}

/**
 * The values that differ, by path. One that is absent is undefined.
 *
 * @param {string | null} before
 * @param {string | null} after
 */
export function differences(before, after) {
  const [old, fresh] = [before, after].map((text) =>
    new Map(walk(text ?? '').flatMap(({ path, token }) => path === undefined ? [] : [[path, token]])));

  return [...new Set([...fresh.keys(), ...old.keys()])]
    .map((path) => ({ path, before: old.get(path), after: fresh.get(path) }))
    .filter((change) => change.before !== change.after);
}

/**
 * Says that a value was cut, if it was, and offers the rest.
 *
 * @param {number} length of the whole value
 * @param {number | null} limit how much of it was asked for
 * @param {() => unknown} showAll
 */
export function cutNotice(length, limit, showAll) {
  return limit !== null && length > limit &&
    h('p', { class: 'cut' }, `The first ${number(limit)} of ${number(length)} characters.`,
      h('button', { onclick: showAll }, 'Show all'));
}
