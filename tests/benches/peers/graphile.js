// A SOAP client behind graphile-worker: HTTP intake, one POST, and the reply stored.
// Arguments: the database's URL and the hub's URL.
import { Logger, makeWorkerUtils, run } from "graphile-worker";
import pg from "pg";
import { callHub, serve } from "./http.js";

const [connectionString, hub] = process.argv.slice(2);
const pgPool = new pg.Pool({ connectionString, max: 10 });
const logger = new Logger(() => (level, message) => level === "error" && console.error(message));
const utils = await makeWorkerUtils({ pgPool, logger });
await utils.migrate();
await pgPool.query("CREATE TABLE replies (job bigint PRIMARY KEY, body text NOT NULL)");

// The replies that arrive during one write share the next.
let unwritten = [];
let writing = Promise.resolve();
function storeReply(job, body) {
  if (unwritten.push([job, body]) === 1) {
    writing = writing.then(() => {
      const rows = unwritten.splice(0);
      const columns = [0, 1].map((column) => rows.map((row) => row[column]));
      return pgPool.query("INSERT INTO replies SELECT * FROM unnest($1::bigint[], $2::text[])", columns);
    });
  }
  return writing;
}

const send = async ({ body }, { job }) => storeReply(job.id, await callHub(hub, body));
const worker = { concurrentJobs: 100, localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };

await serve({
  add: (body) => utils.addJob("send", { body }),
  async addMany(body, count) {
    await utils.addJobs(Array.from({ length: count }, () => ({ identifier: "send", payload: { body } })));
    await pgPool.query("ANALYZE");
  },
  start: () => run({ pgPool, logger, taskList: { send }, preset: { worker } }),
  countReplies: async () => (await pgPool.query("SELECT count(*) FROM replies")).rows[0].count,
});
