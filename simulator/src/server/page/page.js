// Whatever a client has sent is only ever shown as text.
const KEPT = 200;
const MOST_SHOWN = 200_000;
const EFFECTS = { took_effect: ["took effect", "good"], replayed: ["replayed", "odd"], none: ["none", ""] };
const DUTCH = { timeZone: "Europe/Amsterdam" };

const byId = (id) => document.getElementById(id);
const drawn = new Map();
let entries = [];
let chosen = null;

async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const answer = await fetch(path, body ? post : {});
  const text = await answer.text();
  if (answer.ok) return JSON.parse(text);
  throw new Error(text.startsWith("{") ? JSON.parse(text).error : text);
}

function make(name, text, properties = {}) {
  return Object.assign(document.createElement(name), { textContent: text ?? "" }, properties);
}

// A cell is text, or its text with a class and perhaps a link. Unchanged tables stay, so that a selection does.
function draw(id, headings, rows, whenEmpty, adorn = () => {}) {
  const state = JSON.stringify([rows, id === "traffic" && chosen]);
  if (drawn.get(id) === state) return;
  drawn.set(id, state);
  const lines = rows.map((cells, index) => {
    const line = make("tr");
    for (const cell of cells) {
      const [text, className = "", href] = Array.isArray(cell) ? cell : [cell];
      line.appendChild(make("td", "", { className })).append(href ? make("a", text, { href }) : (text ?? ""));
    }
    adorn(line, index);
    return line;
  });
  const head = make("tr");
  head.append(...headings.map((heading) => make("th", heading)));
  byId(id).replaceChildren(...(rows.length ? [head, ...lines] : [make("caption", whenEmpty)]));
}

function mistakes(entry) {
  const refusal = entry.refusal && `refused with fault ${entry.refusal.code}: ${entry.refusal.details ?? entry.refusal.text}`;
  return [refusal, ...entry.violations].filter(Boolean);
}

function drawTraffic() {
  const wanted = byId("search").value.trim().toLowerCase();
  const shown = entries
    .filter((entry) => !byId("only-mistakes").checked || mistakes(entry).length)
    .filter((entry) => JSON.stringify(Object.values(entry)).toLowerCase().includes(wanted))
    .reverse();
  const row = (entry) => [
    entry.number,
    new Date(entry.time).toLocaleTimeString("nl-NL", DUTCH),
    entry.operation ?? "unknown",
    entry.eans[0] && entry.eans[0] + (entry.eans.length > 1 ? " …" : ""),
    entry.message_id && `…${entry.message_id.slice(-8)}`,
    [entry.step, entry.step === "ok" ? "" : "odd"],
    EFFECTS[entry.effect],
    [entry.refusal ? "refused" : entry.violations.length || "", "bad"],
  ];
  const headings = ["#", "Time", "Operation", "Connection", "MessageID", "Step", "Effect", "Mistakes"];
  draw("traffic", headings, shown.map(row), "No requests.", (line, index) => {
    const open = () => show(shown[index].number);
    Object.assign(line, { tabIndex: 0, onclick: open, onkeydown: (key) => key.key === "Enter" && open() });
    line.ariaCurrent = shown[index].number === chosen;
  });
}

function indented(xml) {
  let depth = 0;
  const indent = (line) => {
    depth -= line.startsWith("</");
    const text = "  ".repeat(Math.min(Math.max(depth, 0), 30)) + line;
    depth += /^<[^/?!]/.test(line) && !/<\/|\/>$/.test(line);
    return text;
  };
  const rest = xml.length > MOST_SHOWN ? "\n… the ledger has the rest" : "";
  return xml.slice(0, MOST_SHOWN).split(/(?<=>)\s*(?=<)/).map(indent).join("\n") + rest;
}

async function show(number) {
  const [entry] = (await call(`ledger?after=${number - 1}&limit=1&bodies=true`)).entries;
  if (!entry) return;
  chosen = entry.number;
  const section = byId("exchange");
  const facts = [`MessageID ${entry.message_id ?? "(none)"}`, entry.correlation_id && `CorrelationID ${entry.correlation_id}`];
  const remarks = [...facts, entry.rule, entry.note].filter(Boolean).map((text) => make("li", text));
  section.hidden = false;
  section.querySelector("h2").textContent = `#${entry.number}: ${entry.operation ?? "unknown"} from ${entry.sender ?? "nobody"}`;
  section.querySelector("ul").replaceChildren(...mistakes(entry).map((text) => make("li", text, { className: "bad" })), ...remarks);
  byId("request").textContent = indented(entry.request);
  byId("reply").textContent = entry.reply === null ? `None: ${entry.step}` : indented(entry.reply);
  drawTraffic();
}

async function followLedger() {
  const last = entries.at(-1);
  // The last one that is known comes again, which shows whether there has been a reset.
  const probe = await call(`ledger?after=${(last?.number ?? 1) - 1}&limit=1`);
  if (probe.entries[0]?.time !== last?.time) entries = [];
  const { requests, effects, replays, refusals, violations } = probe.totals;
  const after = Math.max(entries.at(-1)?.number ?? 0, requests - KEPT);
  const fresh = requests > after ? (await call(`ledger?after=${after}&limit=${KEPT}`)).entries : [];
  entries = [...entries.filter((entry) => entry.number <= after), ...fresh].slice(-KEPT);
  const counts = { Requests: requests, "took effect": effects, replayed: replays, refused: refusals, "with violations": violations };
  byId("totals").textContent = Object.entries(counts).map(([name, count]) => `${name} ${count}`).join(" · ");
  drawTraffic();
}

async function refresh() {
  const paths = ["script", "clock", "queues", "register", "sessions"];
  const [{ script }, clock, { queues }, { connections }, { sessions }] = await Promise.all([...paths.map((path) => call(path)), followLedger()]);
  byId("script").textContent = script || "None: the scenario or chaos decides, or else all is ok.";
  const time = new Date(clock.now).toLocaleString("nl-NL", DUTCH);
  byId("clock").textContent = clock.set ? `${time}, standing still. Changes wait for their date.` : `${time}, running. Changes take effect at once.`;
  draw("queues", ["Party", "Poll", "Items"], queues.map((queue) => [queue.party, queue.operation, queue.items]), "Nothing waits.");
  const yesOrNo = (truth) => (truth ? "yes" : "no");
  const facts = (one) => [one.ean, one.product, one.supplier, one.grid_operator, yesOrNo(one.smart_meter), (one.pending ?? []).map((change) => `${change.reason} ${change.date}`).join(", ")];
  draw("register", ["Connection", "Product", "Supplier", "Grid operator", "Smart meter", "To come"], connections.map(facts), "No connection has been named yet.");
  draw("sessions", ["Session", "Address"], sessions.map(({ id, url }) => [id.slice(0, 8), [url, "", `${url}/_sim/`]]), "None. POST /_sim/sessions starts one.");
}

for (const form of document.forms) {
  form.onsubmit = async (event) => {
    event.preventDefault();
    const given = [...new FormData(form)].filter(([, value]) => value || "keepsEmpty" in form.dataset);
    const refusal = await call(form.dataset.to, Object.fromEntries(given)).then(() => form.reset(), (error) => error.message);
    form.querySelector("output").textContent = refusal ?? "";
  };
}
byId("search").oninput = byId("only-mistakes").onchange = drawTraffic;

for (;;) {
  // A page that nobody looks at must not keep its session alive.
  if (!document.hidden) {
    const trouble = await refresh().then(() => "", () => "The simulator does not answer: it is down, or its session has ended.");
    Object.assign(byId("trouble"), { textContent: trouble, hidden: !trouble });
  }
  await new Promise((resolve) => setTimeout(resolve, 700));
}
