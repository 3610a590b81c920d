// Withdraws from random accounts through 16 connections of pg, for some seconds. Prints how many commands
// succeeded in all, and how many a second. Each connection makes one before the clock starts.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { CommandHandler, isExpectedVersionConflictError } from "@event-driven-io/emmett";
import { getPostgreSQLEventStore } from "@event-driven-io/emmett-postgresql";
import pg from "pg";

const CONNECTIONS = 16;
const LONGEST_BACK_OFF_MS = 100;

const [way, accounts, seconds, retry] = process.argv.slice(2);
const pool = new pg.Pool({ max: CONNECTIONS });
const data = { amount: 1, currency: "EUR", channel: "transfer", reference: "invoice 2024/0001234, thanks" };

const evolve = (balance, event) => balance + (event.type === "Withdrawn" ? -1 : 1) * event.data.amount;

function decide(balance) {
  if (balance < data.amount) throw new Error("overdrawn");
  return { type: "Withdrawn", data };
}

const emmett = getPostgreSQLEventStore("postgresql://", {
  connectionOptions: { pool },
  schema: { autoMigration: "None" },
});
const handle = CommandHandler({ evolve, initialState: () => 0 });

const ways = {
  function: (stream, client) => client.query("SELECT withdraw($1, $2, $3)", [stream, data.amount, randomUUID()]),

  append: (stream, client) => client.query("SELECT event_store.append($1, 'Withdrawn', $2)", [stream, data]),

  async event_store(stream, client) {
    const { rows } = await client.query("SELECT version, type, data FROM event_store.read_stream($1)", [stream]);
    const event = decide(rows.reduce(evolve, 0));
    await client.query("SELECT event_store.append($1, $2, $3, $4, id => $5)",
      [stream, event.type, event.data, rows.at(-1).version, randomUUID()]);
  },

  async message_db(stream, client) {
    const { rows } = await client.query("SELECT position, type, data::jsonb FROM get_stream_messages($1, 0, -1)", [stream]);
    const event = decide(rows.reduce(evolve, 0));
    await client.query("SELECT write_message($1, $2, $3, $4, NULL, $5)",
      [randomUUID(), stream, event.type, event.data, rows.at(-1).position]);
  },

  emmett: (stream) => handle(emmett, stream, decide),
};

const isConflict = (error) =>
  error.code === "VE001" || /^Wrong expected version/.test(error.message) || isExpectedVersionConflictError(error);

// Returns false if it gave up at the deadline.
async function command(client, deadline) {
  const stream = `account-${Math.floor(Math.random() * accounts)}`;
  for (let tries = 1; performance.now() < deadline; tries++) {
    try {
      await ways[way](stream, client);
      return true;
    } catch (error) {
      if (!isConflict(error)) throw error;
    }
    if (retry === "back_off") await sleep(Math.random() * Math.min(2 ** tries, LONGEST_BACK_OFF_MS));
  }
  return false;
}

// pool.query would close its connection at each conflict. Emmett takes its own from the pool.
const clients = await Promise.all(Array.from({ length: CONNECTIONS }, () => way === "emmett" ? null : pool.connect()));
const onEachConnection = (work) => Promise.all(clients.map(work));

await onEachConnection((client) => command(client, Infinity));
const start = performance.now();
const deadline = start + seconds * 1000;
let inTime = 0;
let late = 0;
await onEachConnection(async (client) => {
  while (await command(client, deadline)) {
    if (performance.now() < deadline) inTime++;
    else late++;
  }
});

console.log(CONNECTIONS + inTime + late, inTime / seconds);
for (const client of clients) client?.release();
await pool.end();
