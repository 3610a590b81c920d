// Prints how long each screen of large_store.sql takes, from the change of address until all of it is laid out.
'use strict';

const { execFileSync } = require('node:child_process');
const { loaded, startBrowser, startConsole } = require('./browser.js');

const RUNS = 5;

// Runs in the page. A search that goes in steps shows its progress before it is done.
async function timeScreen(address) {
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  let shown;

  location.hash = '#/elsewhere';
  await pause(200);
  const began = performance.now();
  await new Promise((resolve) => {
    addEventListener('hashchange', resolve, { once: true });
    location.hash = `#/${address}`;
  });
  while (document.querySelector('[aria-busy=true]')) {
    if (document.querySelector('.searching')) shown ??= performance.now() - began;
    await pause(2);
  }
  await new Promise(requestAnimationFrame);
  document.body.getBoundingClientRect();
  const done = performance.now() - began;
  return { shown: shown ?? done, done, error: document.querySelector('main [role=alert]')?.textContent };
}

function report(label, runs) {
  const median = (what) => runs.map((run) => Math.round(run[what])).sort((a, b) => a - b)[RUNS >> 1];

  console.log(label.padEnd(52), [median('shown'), median('done'), Math.round(runs[0].done)].map((ms) => `${ms}`.padStart(9)).join(''),
    runs[0].error ?? '');
}

async function main() {
  const [middle, time] = execFileSync('psql', ['-XAt', '-c', `SELECT position, to_json(recorded_at) #>> '{}'
    FROM event_store.read_all(event_store.head() / 2, 1)`], { encoding: 'utf8' }).trim().split('|');
  const [server, browser] = await Promise.all([startConsole(), startBrowser()]);
  const page = await browser.newPage();
  const loads = [];

  console.log('Milliseconds'.padEnd(52), '    shown     done first run');
  while (loads.length < RUNS) {
    await page.goto('about:blank');
    await page.goto(server.address);
    await loaded(page);
    const done = await page.evaluate(() => performance.now());
    loads.push({ shown: done, done });
  }
  report('the whole page, with the overview', loads);

  for (const address of ['', 'streams', 'streams?prefix=order-15', 'streams?category=payment', 'streams?tenant=t7',
    'streams?tenant=absent', 'stream?name=order-104@t4', 'stream?name=ledger-1@t0', 'feed', 'feed?category=cart',
    'feed?type=Paid', 'feed?type=Absent', 'feed?tag=promo:3', 'feed?tenant=t7', `feed?until=${encodeURIComponent(time)}`,
    'feed?index=customer&value=77', `event?position=${Number(middle) + 1}`, 'consumers', 'consumer?name=totals',
    'consumer?name=far_behind', 'timers', 'timers?failing=on', 'storage']) {
    const runs = [];

    while (runs.length < RUNS) runs.push(await page.evaluate(timeScreen, address));
    report(`#/${address}`, runs);
  }
  await browser.close();
  await server.stop();
}

main();
