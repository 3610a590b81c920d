// Shows the screen that the address names: #/SCREEN?PARAMETERS.

import { allowActions } from './actions.js';
import { query, request } from './api.js';
import { h, part, patch } from './dom.js';
import { Live } from './live.js';
import { consumerScreen } from './screens/consumer.js';
import { consumersScreen } from './screens/consumers.js';
import { eventScreen } from './screens/event.js';
import { feedScreen } from './screens/feed.js';
import { overviewScreen } from './screens/overview.js';
import { storageScreen } from './screens/storage.js';
import { streamScreen } from './screens/stream.js';
import { streamsScreen } from './screens/streams.js';
import { timersScreen } from './screens/timers.js';
import { address, badge, card, command, empty, heading, link, muted } from './widgets.js';

/** @type {Map<string, [(visit: Visit) => Content, string]>} each with the section that it belongs to */
const SCREENS = new Map([
  ['', [overviewScreen, '']],
  ['streams', [streamsScreen, 'streams']],
  ['stream', [streamScreen, 'streams']],
  ['feed', [feedScreen, 'feed']],
  ['event', [eventScreen, 'feed']],
  ['consumers', [consumersScreen, 'consumers']],
  ['consumer', [consumerScreen, 'consumers']],
  ['timers', [timersScreen, 'timers']],
  ['storage', [storageScreen, 'storage']],
]);

const main = part('main');
let visit = new AbortController();

function missingScreen() {
  return [heading('Not found'), card(null, empty('There is no such screen', link('', {}, 'Go to the overview')))];
}

function showScreen() {
  const [, name = '', parameters] = /^#\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  const [screen, section] = SCREENS.get(name) ?? [missingScreen, null];

  visit.abort();
  visit = new AbortController();
  // The dialog of an action that is under way stays, to show how it ends.
  const dialog = document.querySelector('dialog');
  if (dialog?.getAttribute('closedby') !== 'none') dialog?.close();
  main.replaceChildren();
  patch(main, screen({ params: new URLSearchParams(parameters), signal: visit.signal }));
  document.title = `${main.querySelector('h1')?.textContent} · event_store`;
  for (const tab of document.querySelectorAll('#top nav a')) {
    tab.ariaCurrent = section !== null && tab.getAttribute('href') === address(section) ? 'page' : null;
  }
}

function navigate() {
  const focusedField = document.activeElement?.getAttribute('name');

  showScreen();
  scrollTo(0, 0);

  const sameField = focusedField && main.querySelector(`[name=${focusedField}]`);
  (sameField instanceof HTMLElement ? sameField : main).focus({ preventScroll: true });
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const isTyping = event.target instanceof Element && event.target.closest('input:not([type=range]), select, dialog');
  const tab = document.querySelectorAll('#top nav a')[Number(event.key) - 1];

  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (tab instanceof HTMLElement) tab.click();
  if (event.key === '/') {
    event.preventDefault();
    main.querySelector('input')?.focus();
  }
}

/** Screens wait for this, since it decides which buttons they have. It repeats until there is a store to show. */
const startUp = new Live(visit.signal, async (signal) => {
  const [[session], settings] = await Promise.all([query('session', signal), request('settings', { signal })]);
  const mayChange = JSON.parse(settings).changes && !session.standby && session.actions.length > 0;

  patch(part('#session'), [
    h('span', {}, muted(session.role, ' @ '), session.database),
    session.standby && badge('standby'),
    h('span', { class: mayChange ? 'badge warning' : 'badge' }, mayChange ? 'changes allowed' : 'read-only'),
  ]);
  if (session.version === null) {
    return card(null, empty(`Database ${session.database} has no event store`,
      'Start the console on another database, or run this here as a superuser.'),
    command('CREATE EXTENSION event_store;'));
  }
  if (session.version === '0.1.0') {
    return card(null, empty('The console needs event_store 0.2.0 or later', 'Install that, and run this as a superuser.'),
      command('ALTER EXTENSION event_store UPDATE;'));
  }
  allowActions(mayChange ? session.actions : []);
  addEventListener('hashchange', navigate);
  addEventListener('keydown', shortcut);
  showScreen();
  return null;
}, 2000);

main.append(startUp.element);
part('#skip').onclick = () => main.focus();
