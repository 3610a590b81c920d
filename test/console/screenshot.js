// Photographs an order of the demo's shop, into the file that the argument names.
'use strict';

const { loaded, startBrowser, startConsole } = require('./browser.js');

async function main() {
  const [server, browser] = await Promise.all([startConsole(), startBrowser()]);
  const page = await browser.newPage({ viewport: { width: 1200, height: 780 }, deviceScaleFactor: 1.5 });

  await page.goto(`${server.address}#/stream?name=order-1001@north&version=4`);
  await page.getByRole('link', { name: 'Shipped' }).waitFor();
  await loaded(page);
  await page.screenshot({ path: process.argv[2] });
  await browser.close();
  await server.stop();
}

main();
