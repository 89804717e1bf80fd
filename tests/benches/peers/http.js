// What the peers share: the call to the hub, and the routes by which the benchmark drives them.
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";

const agent = new http.Agent({ keepAlive: true });

export async function callHub(hub, body) {
  const request = http.request(hub, { method: "POST", agent, headers: { "Content-Type": "text/xml" } });
  const [response] = await once(request.end(body), "response");
  const reply = await text(response);
  if (response.statusCode !== 200) throw new Error(`the hub answered ${response.statusCode}`);
  return reply;
}

export async function serve({ add, addMany, start, countReplies }) {
  const server = http.createServer(async (request, response) => {
    const [, route, count] = request.url.split("/");
    if (route === "replies") return response.end(String(await countReplies()));
    if (route === "start") await start();
    else if (route === "many") await addMany(await text(request), Number(count));
    else await add(await text(request));
    response.writeHead(202).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  console.log(`http://127.0.0.1:${server.address().port}`);
}
