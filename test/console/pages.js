// Uses the console in Chromium, on the store of store.sql. t/131_console_pages.pl runs this.
// The tests share one page, and run in order.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync, spawn } = require('node:child_process');
const { once } = require('node:events');
const { after, afterEach, before, test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { TIMEOUT_MS, loaded, startBrowser, startConsole, until } = require('./browser.js');

const MARKUP = '<img src=x onerror=alert(1)>"\'\\&?#%+é';

const consoles = [];
const problems = [];
let browser, page, admin;

function sql(statement, database = 'postgres') {
  return execFileSync('psql', ['-XAtq', '-v', 'ON_ERROR_STOP=1', '-c', statement, database], { encoding: 'utf8' }).trim();
}

// Runs a statement, and returns a function that commits it.
async function begin(statement) {
  const psql = spawn('psql', ['-XAtq'], { stdio: ['pipe', 'pipe', 'inherit'] });

  psql.stdin.write(`BEGIN; ${statement};\n`);
  await once(psql.stdout, 'data');
  return () => psql.stdin.end('COMMIT;');
}

function pgCtl(...options) {
  const [program, ...fixed] = JSON.parse(process.env.PG_CTL);

  execFileSync(program, [...fixed, ...options], { stdio: 'ignore' });
}

async function newConsole(...options) {
  consoles.push(await startConsole(...options));
  return consoles.at(-1);
}

// The page changes its screen some time after its address, so the old screen is marked first.
async function navigate(act) {
  await page.evaluate(() => document.querySelector('main > *')?.setAttribute('data-old', ''));
  await act();
  await loaded(page);
}

function open(screen, values = {}, server = admin) {
  const address = `${server.address}#/${screen}?${new URLSearchParams(values)}`;

  return navigate(() => address === page.url() ? page.reload() : page.goto(address));
}

const follow = (name, within = page) => navigate(() => within.getByRole('link', { name, exact: true }).first().click());
const button = (name, within = page) => within.getByRole('button', { name, exact: true });
const card = (title) => page.locator(`.card:has(> h2:text-is("${title}"))`);
const column = (title, within = page) => within.locator(`td[data-label="${title}"]`);
const fact = (label) => page.locator(`dt:text-is("${label}") + dd`);

// Waits until the elements have these texts, or until their text matches a pattern.
function shows(locator, expected) {
  return until(async () => {
    const texts = await locator.allTextContents();

    if (expected instanceof RegExp) assert.match(texts.join('\n'), expected);
    else assert.deepEqual(texts, [expected].flat());
  });
}

async function search(fields) {
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(value);
  await navigate(() => button('Search').click());
}

async function act(opener, statement) {
  await opener.click();
  await shows(page.locator('dialog pre'), statement);
  await page.locator('dialog .primary').click();
  await shows(page.locator('dialog'), []);
}

before(async () => {
  [admin, browser] = await Promise.all([newConsole('--allow-changes'), startBrowser()]);
  page = await browser.newPage({ timezoneId: 'Asia/Tokyo', reducedMotion: 'reduce', viewport: { width: 1100, height: 700 } });
  page.setDefaultTimeout(TIMEOUT_MS);
  page.on('pageerror', (error) => problems.push(error.stack));
  page.on('console', (message) => message.text().startsWith('Failed to load resource') || problems.push(message.text()));
  page.on('request', (request) => request.url().startsWith('http://127.0.0.1:') || problems.push(request.url()));
});

afterEach(() => assert.deepEqual(problems.splice(0), []));

after(async () => {
  await browser.close();
  for (const server of consoles) assert.equal(await server.stop(), 0);
});

test('the overview has findings with commands, and charts that follow the store', async () => {
  await open('');
  await shows(card('Health').locator('pre'), /^SELECT event_store.retry\('balances'\);$/m);
  await shows(page.locator('.lags h3 a'), ['balances', 'fulfilment', 'mailer']);
  sql("SELECT event_store.append('cart-101', 'Viewed')");
  await shows(page.locator('.lags li').last(), /61 events/);
  await page.getByRole('img', { name: 'Lag of mailer: at most 61 ' }).waitFor();
  await page.getByRole('img', { name: /^Events a second: at most (?!0 )/ }).waitFor();
});

test('streams are found by prefix, category and tenant, a page at a time', async () => {
  await follow('Streams');
  await search({ 'Name starts with': 'account-' });
  await shows(column('Stream'), ['account-1@acme', 'account-2@globex', 'account-3@globex']);
  await search({ Tenant: 'globex' });
  await navigate(() => page.reload());
  await shows(column('Stream'), ['account-2@globex', 'account-3@globex']);
  assert.equal(await page.getByLabel('Tenant').inputValue(), 'globex');

  await open('streams', { category: 'cart' });
  assert.equal(await column('Stream').count(), 50);
  await follow('Next page');
  await shows(column('Stream'), Array.from({ length: 10 }, (_, i) => `cart-${151 + i}`));
  await open('streams', { category: 'car' });
  await shows(page.locator('.empty strong'), 'No streams match');
});

test('the slider shows the state at each version, with every digit, and what changed', async () => {
  const changes = page.locator('.changes td');

  await open('stream', { name: 'account-1@acme' });
  await shows(page.locator('.timeline a'), ['Deposited', 'Deposited', 'Opened']);
  await shows(page.locator('.changes'), 'Nothing.');
  await page.getByRole('slider').press('ArrowLeft');
  await shows(changes, ['balance', '9007199254740993.10', '9007199254740998.10']);
  await shows(page.locator('mark'), '9007199254740998.10');
  await button('Previous version').click();
  await shows(changes, /^owner\nabsent\n"Q"\n/);

  await page.getByLabel('Projection').selectOption('latest');
  await button('Go to version 2').click();
  await navigate(() => page.reload());
  await shows(page.locator('output'), 'Version 2 of 3');
  await shows(changes, ['amount', '9007199254740993.10', '5', 'owner', '"Q"', 'absent']);
});

test('a long stream comes in pages, and follows appends', async () => {
  const versions = page.locator('.timeline header button');

  await open('stream', { name: 'clock-1' });
  sql("SELECT event_store.append('clock-1', 'Ticked')");
  await shows(page.locator('output'), 'Version 61 of 61');
  await button('Older').click();
  await shows(versions, Array.from({ length: 25 }, (_, i) => `${36 - i}`));
});

test('a truncated stream starts at its cut, and a deleted one says so', async () => {
  sql("SELECT event_store.append('meter-1', 'Read', jsonb_build_object('value', n)) FROM generate_series(1, 5) n");
  sql("SELECT event_store.wait_for('fulfilment')");
  sql("SELECT event_store.truncate_stream('meter-1', 4)");
  await open('stream', { name: 'meter-1', version: 1 });
  await shows(fact('Truncated before'), 'version 4');
  await shows(page.locator('.timeline header button'), ['5', '4']);
  await shows(page.locator('.changes td'), ['value', '3', '4']);

  sql("SELECT event_store.delete_stream('meter-1')");
  await open('stream', { name: 'meter-1' });
  await shows(page.locator('.empty strong'), 'This stream was deleted');
});

test('a reducer that fails leaves the timeline working', async () => {
  await open('stream', { name: 'account-2@globex' });
  await shows(card('State').getByRole('alert'), /invalid input syntax for type numeric: "lots"22P02/);
  await shows(page.locator('.timeline a'), 'Deposited');
});

test('a huge event and a huge state are cut, and can be seen whole', async () => {
  await open('stream', { name: 'scan-1' });
  await shows(card('State').locator('.cut'), /^The first 20,000 of 300,039 characters/);
  await button('Show all').click();
  await shows(column('Field'), ['image', 'last_of_all']);

  await follow('See the rest');
  assert.ok((await card('Data').textContent()).length < 21_000);
  await button('Show all').click();
  await shows(card('Data').locator('pre'), /x",\n {2}"last_of_all": "the end"\n\}$/);
});

test('the feed filters by category, tenant, type, tag, time and indexed field', async () => {
  await open('feed', { category: 'order' });
  await shows(column('Stream'), ['order-2@globex', 'order-1@acme']);
  await search({ Category: '', Type: 'Placed', Tenant: 'acme' });
  await shows(column('Stream'), 'order-1@acme');
  await search({ Type: '', Tenant: '', Tag: 'promo' });
  await shows(column('Position'), '2');

  await search({ Tag: '', From: '2020-01-02T18:30', Until: '2020-01-03T19:30' });
  await shows(column('Recorded'), ['2020-01-03 19:00:00', '2020-01-02 19:00:00']);
  assert.match(page.url(), /since=2020-01-02T09%3A30/);
  assert.equal(await page.getByLabel('From').inputValue(), '2020-01-02T18:30');

  await follow('Clear');
  await page.getByLabel('Indexed field').selectOption('customer');
  await search({ Equals: '8' });
  await shows(column('Stream'), 'order-2@globex');
});

test('the feed follows appends, keeps the focus, and can be paused', async () => {
  const newest = column('Version').first();

  await open('feed', { type: 'Ticked' });
  await column('Position').first().getByRole('link').focus();
  const focused = await page.locator(':focus').textContent();
  sql("SELECT event_store.append('clock-1', 'Ticked')");
  await shows(newest, '62');
  await shows(page.locator(':focus'), focused);

  await button('Pause').click();
  sql("SELECT event_store.append('clock-1', 'Ticked')");
  await sleep(1200);
  assert.equal(await newest.textContent(), '62');
  await button('Resume').click();
  await shows(newest, '63');
  await follow('Older');
  await shows(column('Version'), Array.from({ length: 13 }, (_, i) => `${13 - i}`));
});

test('the feed shows an event that commits after a later one', async () => {
  await open('feed', { type: 'Raced' });
  const commit = await begin("SELECT event_store.append('race-1', 'Raced')");
  sql("SELECT event_store.append('race-2', 'Raced')");
  await shows(column('Stream'), 'race-2');
  commit();
  await shows(column('Stream'), ['race-2', 'race-1']);
});

test('an event links to its cause, and shows its correlation as a tree', async () => {
  await open('feed', { type: 'Sent', tenant: 'acme' });
  await follow('Sent');
  await shows(page.locator('.tree > li > div strong'), 'Placed');
  await shows(page.locator('.tree > li > ul > li > div strong'), ['Billed', 'Packed']);
  await shows(page.locator('.tree ul ul [aria-current] strong'), 'Sent');
  await shows(card('Correlation').locator('.notice'), /create_index\('correlation'/);

  sql("SELECT event_store.create_index('correlation', 'metadata.correlation_id')");
  await navigate(() => fact('Caused by').getByRole('link').click());
  await shows(fact('Type'), 'Billed');
  await shows(page.locator('.tree strong'), ['Placed', 'Billed', 'Sent', 'Packed']);
  await shows(card('Correlation').locator('.notice'), []);
});

test('markup in names and data stays text, and leads to its own pages', async () => {
  const quoted = JSON.stringify(MARKUP);

  await open('streams');
  await search({ 'Name starts with': MARKUP });
  await follow(MARKUP, column('Stream'));
  await shows(page.locator('h1'), MARKUP);
  await shows(page.locator('.changes td'), [quoted, 'absent', quoted]);
  await follow(MARKUP, card('Timeline'));
  await shows(fact('Caused by'), MARKUP);
  await shows(card('Data').locator('pre'), `{\n  ${quoted}: ${quoted}\n}`);
  await follow(MARKUP, fact('Tags'));
  await shows(column('Type'), MARKUP);
  await open('consumers');
  await shows(column('Error').locator('.error').last(), `invalid input syntax for type numeric: "${MARKUP}"`);
  assert.equal(await page.locator('main img').count(), 0);
});

test('consumers show their status, definition and leases', async () => {
  await open('consumers');
  await shows(column('Name'), ['balances', 'fulfilment', 'latest', 'mailer']);
  await shows(column('Parked keys'), ['2', '0', '0', '0']);
  await follow('mailer');
  await shows(column('Holder'), /^postman postgres/);
  await shows(column('Events'), '7');
  await shows(fact('categories'), 'cart');

  await open('consumer', { name: 'fulfilment' });
  await shows(card('Code'), /FUNCTION public.fulfil\(.*'Billed'/s);
  await shows(page.locator('.summary button'), 'Pause');
});

test('an action waits for its confirmation: pause, resume, rebuild and its cancelling', async () => {
  const status = "SELECT status FROM event_store.projections WHERE name = 'balances'";

  await open('consumer', { name: 'balances' });
  await button('Pause').press('Enter');
  await shows(page.locator('dialog :focus'), 'Go back');
  await page.keyboard.press('Escape');
  await shows(page.locator(':focus'), 'Pause');
  assert.equal(sql(status), 'running');

  await act(button('Pause'), "SELECT event_store.pause('balances');");
  assert.equal(sql(status), 'paused');
  await act(button('Rebuild'), "SELECT event_store.rebuild('balances');");
  await shows(card('Rebuild').locator('p'), /^0 of 5 events/);
  await act(button('Cancel rebuild'), "SELECT event_store.cancel_rebuild('balances');");
  await shows(card('Rebuild'), []);
  await act(button('Resume'), "SELECT event_store.resume('balances');");
  await shows(fact('Status'), 'running');
});

test('dead letters are retried and skipped', async () => {
  const letters = card('Dead letters');
  const letter = (key) => letters.getByRole('row').filter({ hasText: key });

  await act(button('Retry', letter('account-2')), "SELECT event_store.retry('balances', key => 'account-2@globex');");
  await shows(column('Attempts', letters), ['2', '1']);
  await act(button('Retry all'), "SELECT event_store.retry('balances', key => NULL);");
  await shows(column('Attempts', letters), ['3', '2']);
  await act(button('Skip', letter('account-2')), "SELECT event_store.skip('balances', at_position => 4);");
  await shows(column('Key', letters), 'account-3@globex');
  await shows(column('Event', card('Latest skipped events')), '4');
});

test('a stopped projection shows its error, and skips the event', async () => {
  sql(`CREATE FUNCTION check_amount(e event_store.event) RETURNS void BEGIN ATOMIC SELECT (e.data->>'amount')::numeric; END;
    SELECT event_store.create_projection('strict', handler => 'check_amount', categories => '{account}', on_error => 'stop')`);
  await open('consumer', { name: 'strict' });
  await shows(page.locator('.notice.bad'), /^Stopped at event 4invalid input syntax/);
  await act(button('Skip'), "SELECT event_store.skip('strict', at_position => 4);");
  await shows(page.locator('.notice.bad strong'), 'Stopped at event 5');
});

test('an action that fails says why', async () => {
  sql("SELECT event_store.create_subscription('brief')");
  await open('consumer', { name: 'brief' });
  await button('Pause').click();
  sql("SELECT event_store.drop_subscription('brief')");
  await page.locator('dialog .primary').click();
  await shows(page.locator('dialog [role=alert]'), /"brief" does not exist/);
  await button('Go back').click();
  await shows(page.locator('.live > .card .empty strong'), 'There is no such consumer');
});

test('timers are listed in pages, and cancelled', async () => {
  const name = String.raw`E'<img src=x onerror=alert(1)>"''\\&?#%+é'`;

  await open('timers', { prefix: 'cart' });
  await follow('Next page');
  await shows(column('Stream'), Array.from({ length: 10 }, (_, i) => `cart-${151 + i}`));
  await open('timers', { failing: 'on' });
  await shows(page.locator('.empty strong'), 'No timers match');
  await open('timers', { stream: MARKUP });
  await act(button('Cancel timer'), `SELECT event_store.cancel_timer(${name}, ${name});`);
  await shows(page.locator('.empty strong'), 'No timers match');
  assert.equal(sql('SELECT count(*) FROM event_store.timers'), '60');
});

test('a timer that fails shows its error', async () => {
  sql(`SELECT event_store.set_timer('alarm-1', 'ring', now(), 'Rang');
    SELECT event_store.register_event_type('Rang', validate => 'exists($.volume)')`);
  await open('timers', { failing: 'on' });
  await shows(column('Stream'), 'alarm-1');
  await shows(column('Error'), /Rang.*attempt/);
});

test('storage has its sizes, policies and indexes', async () => {
  await open('storage');
  await shows(fact('Live size'), /^[\d.,]+ [kM]B$/);
  await shows(card('Archive policies').locator('td'), /^invoice\n30 days\n0\n/);
  await shows(card('Retention policies').locator('td'), /^scan\nany time\n1000\nyes\n0\n/);
  await shows(column('Field'), ['metadata.correlation_id', 'data.customer.id']);
});

test('the keyboard reaches sections and searches', async () => {
  await navigate(() => page.keyboard.press('2'));
  await page.keyboard.press('/');
  await page.keyboard.type('order-2');
  await navigate(() => page.keyboard.press('Enter'));
  await shows(column('Stream'), 'order-2@globex');
  assert.equal(await page.locator(':focus').getAttribute('name'), 'prefix');
});

test('every screen fits a narrow window, and can be dark', async () => {
  const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  const light = await background();

  await page.emulateMedia({ colorScheme: 'dark' });
  assert.notEqual(await background(), light);
  await page.setViewportSize({ width: 340, height: 600 });
  for (const [screen, values] of [[''], ['streams'], ['stream', { name: MARKUP }], ['feed'], ['event', { position: 8 }],
    ['consumers'], ['consumer', { name: 'balances' }], ['timers'], ['storage']]) {
    await open(screen, values);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 340, screen);
  }
  await page.setViewportSize({ width: 1100, height: 700 });
});

test('an address of nothing says so', async () => {
  for (const [screen, values, text] of [['stream', { name: 'absent' }, 'stream'], ['event', { position: 99999 }, 'event'],
    ['feed', { index: 'absent', value: 1 }, 'index'], ['constructor', {}, 'screen']]) {
    await open(screen, values);
    await shows(page.locator('.empty strong'), `There is no such ${text}`);
  }
});

test('there are no actions without the flag, or without the right', async () => {
  for (const options of [[], ['--allow-changes', 'user=reader']]) {
    await open('consumer', { name: 'balances' }, await newConsole(...options));
    await shows(page.locator('#session .badge'), 'read-only');
    await shows(column('Key', card('Dead letters')), 'account-3@globex');
    await shows(page.locator('main button:visible'), []);
  }
});

test('a role that may only monitor sees consumers and no events', async () => {
  const watcher = await newConsole('user=watcher');

  await open('consumers', {}, watcher);
  await shows(column('Name'), /^balances\n/);
  await shows(card('Dead letters').locator('strong'), 'This role is not allowed here');
  await open('feed', {}, watcher);
  await shows(page.locator('.card strong'), 'This role is not allowed here');
});

test('a role that is limited to a tenant sees only that', async () => {
  const acme = await newConsole('user=acme');

  await open('streams', {}, acme);
  await shows(column('Stream'), ['account-1@acme', 'invoice-1@acme', 'order-1@acme', 'parcel-1@acme']);
  await follow('account-1@acme');
  await page.getByLabel('Projection').fill('balances');
  await page.keyboard.press('Enter');
  await shows(card('State').locator('pre'), /"balance": 9007199254740998.10/);
  await open('feed', { type: 'Placed' }, acme);
  await shows(column('Stream'), 'order-1@acme');
  await follow('Placed');
  await shows(page.locator('.tree strong'), ['Placed', 'Billed', 'Sent', 'Packed']);
  await open('timers', {}, acme);
  await shows(page.locator('.empty strong'), 'No timers are set');
  await open('event', { position: 7 }, acme);
  await shows(page.locator('.empty strong'), 'There is no such event');
});

test('a search goes on beyond its first step', async () => {
  sql("INSERT INTO event_store.events (stream, type) SELECT 'filler-' || n, 'Filled' FROM generate_series(1, 51000) n");
  await open('streams', { tenant: 'globex' });
  await shows(column('Stream'), ['account-2', 'account-3', 'invoice-2', 'order-2', 'parcel-2'].map((name) => `${name}@globex`));
  sql("SELECT event_store.append('account-4', 'Opened', '{\"amount\": 0}')");
  await open('feed', { type: 'Opened' });
  await shows(column('Stream'), ['account-4', 'account-1@acme']);
});

test('an event with huge ids in its metadata opens', async () => {
  sql(`SELECT event_store.append('note-1', 'Noted',
    metadata => jsonb_build_object('causation_id', repeat('x', 200000), 'correlation_id', repeat('y', 200000)))`);
  const position = sql("SELECT position FROM event_store.read_stream('note-1')");

  assert.ok((await (await fetch(`${admin.address}queries/event?position=${position}&length=10`)).text()).length < 5000);
  await open('event', { position });
  await shows(card('Correlation').locator('.empty strong'), 'The correlation id is too long to search by');
});

test('a search among the timers of a stream keeps to that stream', async () => {
  await open('timers', { stream: 'cart-101' });
  await page.getByLabel('Failing only').check();
  await search({});
  assert.equal(await page.locator('h1').textContent(), 'Timers of cart-101');
  await shows(page.locator('.empty strong'), 'No timers match');
});

test('a projection that does not run in the background offers no pause', async () => {
  sql(`CREATE TABLE tallies (stream text PRIMARY KEY, total int NOT NULL DEFAULT 0);
    CREATE FUNCTION tally(s tallies, e event_store.event) RETURNS tallies
      RETURN ROW(s.stream, s.total + (e.data->>'amount')::int)::tallies;
    SELECT event_store.create_projection('tallies', 'tally', categories => '{tally}', mode => 'inline')`);
  for (const [name, offered] of [['latest', []], ['tallies', ['Rebuild']]]) {
    await open('consumer', { name });
    await shows(page.locator('.summary button'), offered);
  }
});

test('keys can be searched once many are parked', async () => {
  await open('consumer', { name: 'balances' });
  sql(`SELECT event_store.append('account-bad' || n, 'Deposited', '{"amount": "lots"}') FROM generate_series(10, 21) n`);
  await search({ 'Key starts with': 'account-bad10' });
  await shows(column('Key', card('Dead letters')), 'account-bad10');
});

test('a retry that finds nothing parked says so', async () => {
  await open('consumer', { name: 'balances', key: 'account-bad10' });
  await button('Retry').click();
  sql("SELECT event_store.skip('balances', position) FROM event_store.read_stream('account-bad10')");
  await until(() => sql("SELECT count(*) FROM event_store.dead_letters WHERE key = 'account-bad10'") === '0');
  await page.locator('dialog .primary').click();
  await shows(page.locator('#toast'), 'Nothing was parked any more.');
});

test('an action that is under way still shows its error after the screen is left', async () => {
  await open('consumers');
  await follow('mailer');
  const commit = await begin("SELECT event_store.pause('mailer')");
  try {
    await button('Pause').click();
    await page.locator('dialog .primary').click();
    await navigate(() => page.evaluate(() => history.back()));
    await until(() => sql(`SELECT pg_cancel_backend(pid) FROM pg_stat_activity
      WHERE wait_event_type = 'Lock' AND query ~ 'pause[(]'`) === 't');
    await shows(page.locator('dialog [role=alert]'), /57014/);
    await button('Go back').click();
  } finally {
    commit();
  }
});

test('a database with no store says so, and then has empty screens', async () => {
  const blank = await newConsole('blank');

  await open('streams', {}, blank);
  await shows(page.locator('.empty strong'), 'Database blank has no event store');
  sql('CREATE EXTENSION event_store', 'blank');
  await shows(page.locator('.empty strong'), 'No streams yet');
  for (const [screen, text] of [['', 'No consumers yet'], ['feed', 'No events yet'], ['timers', 'No timers are set']]) {
    await open(screen, {}, blank);
    await shows(page.locator('.empty strong'), text);
  }
});

test('a screen waits for the database to come back', async () => {
  await open('consumers');
  pgCtl('stop', '--mode=fast');
  try {
    await shows(page.locator('#outage strong'), /^The database cannot be reached/);
    await shows(column('Name'), /^balances\n/);
    await open('streams', { prefix: 'order' });
  } finally {
    pgCtl('start');
  }
  await shows(column('Stream'), ['order-1@acme', 'order-2@globex']);
  await shows(page.locator('#outage'), '');
});

test('a search of the feed keeps its steps short across the jump of a restart', async () => {
  const spans = [];
  const note = (request) => {
    const { pathname, searchParams } = new URL(request.url());

    if (pathname.endsWith('/queries/feed')) spans.push(searchParams.get('through') - searchParams.get('after'));
  };

  sql("SELECT event_store.append('clock-1', 'Ticked')");
  assert.ok(sql('SELECT max(position) FROM event_store.events') > 1e12, 'the last test has made positions jump');
  page.on('request', note);
  await open('feed', { type: 'Placed', before: 2 ** 48 });
  page.off('request', note);
  await shows(column('Stream'), ['order-2@globex', 'order-1@acme']);
  assert.deepEqual(spans.slice(0, 2), [50_000, 50_000]);
});
