// A SOAP client behind BullMQ: HTTP intake, one POST, and the reply stored with the completed job.
// Arguments: the port of Redis and the hub's URL.
import { Queue, Worker } from "bullmq";
import { callHub, serve } from "./http.js";

const [port, hub] = process.argv.slice(2);
const connection = { host: "127.0.0.1", port: Number(port) };
const queue = new Queue("send", { connection });

await serve({
  add: (body) => queue.add("send", { body }),
  addMany: (body, count) => queue.addBulk(Array.from({ length: count }, () => ({ name: "send", data: { body } }))),
  start: () => new Worker("send", (job) => callHub(hub, job.data.body), { connection, concurrency: 100 }),
  countReplies: () => queue.getCompletedCount(),
});
