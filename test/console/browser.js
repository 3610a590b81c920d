// Starts consoles and a browser. The PG* variables name the database.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync, spawn } = require('node:child_process');
const { once } = require('node:events');
const { createInterface } = require('node:readline');
const { setTimeout: sleep } = require('node:timers/promises');
const { chromium } = require('playwright-core');

const TIMEOUT_MS = 1000 * (process.env.PG_TEST_TIMEOUT_DEFAULT ?? 60);

// Returns its address, and a function that stops it and gives its exit status.
async function startConsole(...options) {
  const child = spawn('event_store_console', ['--port', '0', ...options], { stdio: ['ignore', 'pipe', 'inherit'] });
  const ended = once(child, 'exit');
  const { value: address } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();

  if (address === undefined) throw new Error('the console ended without printing its address');
  process.once('exit', () => child.kill());
  return {
    address,
    async stop() {
      child.kill();
      return (await ended)[0];
    },
  };
}

function startBrowser() {
  return chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    args: ['--disable-gpu', '--disable-quic'],
  });
}

// Repeats a check while it throws or gives false. Playwright's own waits back off to half a second.
async function until(check) {
  for (const deadline = Date.now() + TIMEOUT_MS; ; await sleep(20)) {
    try {
      assert.notEqual(await check(), false, `timed out waiting until ${check}`);
      return;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

// Waits until the page has a screen that is not marked data-old, and every part of that has loaded.
async function loaded(page) {
  await until(() => page.evaluate(() => document.querySelector('main:has(.card):not(:has([aria-busy=true], [data-old]))') !== null));
}

module.exports = { TIMEOUT_MS, loaded, startBrowser, startConsole, until };
