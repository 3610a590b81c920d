// The buttons that change something. Each shows its SQL, and runs it once that is confirmed.

import { Failure, queryString, request } from './api.js';
import { h, patch } from './dom.js';
import { describeFailure } from './live.js';
import { toast } from './widgets.js';

/** By their files in actions/: the button, what it does, what to say afterwards, and what if it found nothing to do. */
const ACTIONS = {
  pause: ['Pause', 'The consumer stops where it is, and its lag grows until it is resumed.', 'Paused.'],
  resume: ['Resume', 'The consumer goes on from where it stopped.', 'Resumed.'],
  retry: ['Retry', 'What failed is tried again. Mend its cause first, or it will fail again.', 'Released for another try.',
    'Nothing was parked any more.'],
  skip: ['Skip', 'The consumer gives up on this event for good, in rebuilds too, and goes on with those behind it.', 'Skipped.'],
  rebuild: ['Rebuild', 'The projection replays its whole history in the background. An inline handler blocks all appends meanwhile.',
    'The rebuild has begun.'],
  cancel_rebuild: ['Cancel rebuild', 'The rebuild’s work is thrown away, and the serving revision stays.', 'The rebuild is cancelled.'],
  cancel_timer: ['Cancel timer', 'The timer is removed, and its event never comes.', 'The timer is cancelled.',
    'The timer had already fired or been cancelled.'],
};

/** @typedef {keyof typeof ACTIONS} Action */

/** @type {string[]} */
let allowed = [];

/** @param {string[]} actions */
export function allowActions(actions) {
  allowed = actions;
}

/**
 * For showing only: the server sends values as parameters.
 *
 * @param {Values[string]} value
 */
function literal(value) {
  if (typeof value !== 'string') return String(value ?? 'NULL');
  return `${value.includes('\\') ? 'E' : ''}'${value.replaceAll(/['\\]/g, '$&$&')}'`;
}

/**
 * @param {Action} action
 * @param {Values} values
 */
async function run(action, values) {
  const [row] = JSON.parse(await request(`actions/${action}${queryString(values)}`, { method: 'POST' }));
  const [, , done, nothingToDo] = ACTIONS[action];

  toast(row[action] === false || row[action] === 0 ? nothingToDo : done);
  dispatchEvent(new Event('changed'));
}

/**
 * @param {Action} action
 * @param {Values} values
 */
async function confirm(action, values) {
  const [label, consequence] = ACTIONS[action];
  const sql = h('pre', {}, '…');
  const problem = h('div');
  const proceed = h('button', { class: 'primary', disabled: true }, label);
  const back = h('button', { autofocus: true, onclick: () => dialog.close() }, 'Go back');
  /** @type {HTMLDialogElement} */
  const dialog = h('dialog', { 'aria-labelledby': 'question', onclose: () => dialog.remove() },
    h('h2', { id: 'question' }, `${label}?`), h('p', {}, consequence), sql, problem,
    h('div', { class: 'buttons' }, back, proceed));

  proceed.onclick = async () => {
    // Closing the dialog would not stop the statement, and would hide its error.
    proceed.disabled = back.disabled = true;
    dialog.setAttribute('closedby', 'none');
    try {
      await run(action, values);
      dialog.close();
    } catch (error) {
      patch(problem, [describeFailure(error), error instanceof Failure && error.isOutage &&
        h('p', {}, 'It may have been done even so. Check before you try again.')]);
      proceed.disabled = back.disabled = false;
      dialog.removeAttribute('closedby');
      back.focus();
    }
  };
  document.body.append(dialog);
  dialog.showModal();
  try {
    const source = await request(`actions/${action}`, {});

    patch(sql, `${source.trim().replaceAll(/:'(\w+)'/g, (_, name) => literal(values[name]))};`);
    proceed.disabled = false;
  } catch (error) {
    patch(problem, describeFailure(error));
  }
}

/** @param {Action[]} actions */
export function mayDoAny(...actions) {
  return actions.some((action) => allowed.includes(action));
}

/**
 * Gives nothing unless both the console and the role may do it.
 *
 * @param {Action} action
 * @param {Values} values
 * @param {string} label
 */
export function actionButton(action, values, label = ACTIONS[action][0]) {
  return mayDoAny(action) && h('button', { onclick: () => confirm(action, values) }, label);
}
