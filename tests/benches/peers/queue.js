// A SOAP client behind graphile-worker: HTTP intake, one POST, and the reply stored.
// Arguments: the database's URL and the hub's URL. POST /start starts the workers.
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import { Logger, makeWorkerUtils, run } from "graphile-worker";
import pg from "pg";

const [connectionString, hub] = process.argv.slice(2);
const pgPool = new pg.Pool({ connectionString, max: 10 });
const logger = new Logger(() => (level, message) => level === "error" && console.error(message));
const agent = new http.Agent({ keepAlive: true });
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

async function send({ body }, { job }) {
  const request = http.request(hub, { method: "POST", agent, headers: { "Content-Type": "text/xml" } });
  const [response] = await once(request.end(body), "response");
  const reply = await text(response);
  if (response.statusCode !== 200) throw new Error(`the hub answered ${response.statusCode}`);
  await storeReply(job.id, reply);
}

const worker = { concurrentJobs: 100, localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };
const server = http.createServer(async (request, response) => {
  if (request.url === "/start") await run({ pgPool, logger, taskList: { send }, preset: { worker } });
  else await utils.addJob("send", { body: await text(request) });
  response.writeHead(202).end();
});
await once(server.listen(0, "127.0.0.1"), "listening");
console.log(`http://127.0.0.1:${server.address().port}`);
