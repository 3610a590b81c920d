// Two ways to decide: node withdraw.js account-1 30 [--in-database]
// The second calls the function that ../bank.sql creates.
// Connects as the PG* environment variables say.
'use strict';

const { Client } = require('pg');

const WRONG_EXPECTED_VERSION = 'VE001';
const MAX_TRIES = 10;

/**
 * @param {Client} client
 * @param {string} stream
 * @returns {Promise<{balance: number, version: number}>}
 */
async function load(client, stream) {
  const { rows } = await client.query(
    'SELECT version, type, data FROM event_store.read_stream($1)', [stream]);
  const account = { balance: 0, version: 0 };
  for (const event of rows) {
    if (event.type === 'Deposited') account.balance += event.data.amount;
    if (event.type === 'Withdrawn') account.balance -= event.data.amount;
    account.version = Number(event.version); // a bigint arrives as a string
  }
  return account;
}

/**
 * Loads, decides and appends.
 * @param {Client} client
 * @param {string} stream
 * @param {number} amount
 * @returns {Promise<number>} the new balance
 */
async function withdrawInClient(client, stream, amount) {
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const { balance, version } = await load(client, stream);
    if (amount > balance) throw new Error(`only ${balance} left`);
    try {
      await client.query(
        "SELECT event_store.append($1, 'Withdrawn', $2, expected_version => $3)",
        [stream, JSON.stringify({ amount }), version]);
      return balance - amount;
    } catch (error) {
      // Somebody else was first, so the decision has to be made again.
      if (error.code !== WRONG_EXPECTED_VERSION) throw error;
    }
  }
  throw new Error(`${stream} is too busy`);
}

/**
 * One round trip, which waits its turn and needs no retry.
 * @param {Client} client
 * @param {string} stream
 * @param {number} amount
 * @returns {Promise<number>} the new balance
 */
async function withdrawInDatabase(client, stream, amount) {
  const { rows } = await client.query('SELECT withdraw($1, $2) AS balance', [stream, amount]);
  return Number(rows[0].balance);
}

async function main() {
  const withdraw = process.argv.includes('--in-database') ? withdrawInDatabase : withdrawInClient;
  const client = new Client();
  await client.connect();
  try {
    console.log(await withdraw(client, process.argv[2], Number(process.argv[3])));
  } finally {
    await client.end();
  }
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
