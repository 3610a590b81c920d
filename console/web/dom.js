// Builds elements, and updates them in place. Nothing here parses markup, so no text can become any.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * @param {Content} content
 * @returns {Node[]}
 */
function nodesOf(content) {
  if (Array.isArray(content)) return content.flatMap(nodesOf);
  if (content === null || content === undefined || content === false || content === '') return [];
  return [content instanceof Node ? content : new Text(String(content))];
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Content} content
 */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') {
      Object.assign(element, { [name]: value });
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value === true ? '' : String(value));
    }
  }
  for (const node of nodesOf(content)) element.append(node);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  return fill(document.createElement(tag), attributes, content);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function svg(tag, attributes, ...content) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, content);
}

/** @param {string} selector of an element that index.html has */
export function part(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute('data-key') : null;
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function makeEqual(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (old instanceof HTMLElement && fresh instanceof HTMLElement) old.onclick = fresh.onclick;
  patch(old, [...fresh.childNodes]);
}

/**
 * Gives an element new content, and keeps the nodes that are still of use. So a live table does not
 * lose the focus or a selection. A row with a data-key stays itself as others come and go, which
 * keeps a focused button from turning into another row's. Of handlers, only onclick is renewed.
 *
 * @param {Element} parent
 * @param {Content} content
 */
export function patch(parent, content) {
  const nodes = nodesOf(content);
  const keys = new Set(nodes.map(keyOf));

  for (const old of [...parent.childNodes]) {
    if (!keys.has(keyOf(old))) old.remove();
  }
  const keyed = new Map([...parent.childNodes].map((old) => [keyOf(old), old]));
  let next = parent.firstChild;
  for (const fresh of nodes) {
    const key = keyOf(fresh);
    const old = key === null ? next : keyed.get(key);
    const fits = old?.nodeName === fresh.nodeName && keyOf(old) === key;

    keyed.delete(key);
    if (fits) makeEqual(old, fresh);
    if (fits && old === next) next = old.nextSibling;
    else parent.insertBefore(fits ? old : fresh, next);
  }
  while (next?.nextSibling) next.nextSibling.remove();
  next?.remove();
}
