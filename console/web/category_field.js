// A form's field for a category, which suggests those that the store has.

import { query } from './api.js';
import { h, patch } from './dom.js';
import { field, input } from './widgets.js';

/** @param {Visit} visit */
export function categoryField({ params, signal }) {
  const suggestions = h('datalist', { id: 'categories' });

  // The field works without them, and the screen's own query reports what is wrong.
  query('categories', signal).then(
    (rows) => patch(suggestions, rows.map(({ category }) => h('option', { value: category }))), () => {});
  return [field('Category', input(params, 'category', { list: 'categories' })), suggestions];
}
