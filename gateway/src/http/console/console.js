// Live updates and keyboard shortcuts. Every page also works without them.
"use strict";

const REFRESH_MS = 2000;
const FROZEN = "Paused while text is selected";
const live = document.getElementById("live");
const pulse = document.getElementById("pulse");
let shown = live?.innerHTML;

async function refresh() {
  const response = await fetch(location.href, { redirect: "error" });
  if (response.status === 401) location.reload();
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
  if (fresh.innerHTML === shown) return "Live";
  // Replacing the page would take away what someone is about to copy.
  if (!getSelection().isCollapsed) return FROZEN;
  shown = fresh.innerHTML;

  const opened = [...live.querySelectorAll("details[open]")].map((old) => [old.id, old.querySelector("pre").scrollTop]);
  const scrolled = [...live.querySelectorAll(".scrolls")].map((table) => table.scrollLeft);
  const focused = live.contains(document.activeElement) ? document.activeElement : null;
  const identity = (element) => element.getAttribute("href") ?? `${element.tagName} ${element.parentElement.id}`;
  const wanted = focused && identity(focused);
  live.replaceChildren(...fresh.childNodes);
  for (const [id, top] of opened) {
    const details = document.getElementById(id);
    if (details) {
      details.open = true;
      details.querySelector("pre").scrollTop = top;
    }
  }
  [...live.querySelectorAll("a, summary, pre")].find((element) => identity(element) === wanted)?.focus({ preventScroll: true });
  live.querySelectorAll(".scrolls").forEach((table, index) => (table.scrollLeft = scrolled[index] ?? 0));
  return "Live";
}

async function keepRefreshing() {
  if (!document.hidden) {
    const state = await refresh().catch(() => "Not updating");
    if (pulse.textContent !== state) pulse.textContent = state;
    pulse.classList.toggle("off", state !== "Live");
  }
  setTimeout(keepRefreshing, REFRESH_MS);
}

if (live) setTimeout(keepRefreshing, REFRESH_MS);

// A refused correction opens at its first wrong line, and a click on another goes there.
function showLine(flaw) {
  const editor = document.querySelector(".editor textarea");
  const lines = editor.value.split("\n");
  const before = lines.slice(0, flaw.dataset.line - 1);
  const start = before.reduce((length, line) => length + line.length + 1, 0);
  editor.focus({ preventScroll: true });
  editor.setSelectionRange(start, start + (lines[before.length]?.length ?? 0));
  editor.scrollTop = (editor.scrollHeight * before.length) / lines.length - editor.clientHeight / 3;
}

const flaws = [...document.querySelectorAll("[data-line]")];
flaws.forEach((flaw) => flaw.addEventListener("click", () => showLine(flaw)));
if (flaws.length) showLine(flaws[0]);

document.getElementById("return")?.addEventListener("click", (event) => {
  if (!document.referrer.startsWith(`${location.origin}/`)) return;
  event.preventDefault();
  history.back();
});

function move(step) {
  const rows = [...document.querySelectorAll("main tbody tr, .concerns li, .timeline li, .profile")];
  const stops = rows.filter((row) => row.querySelector("a, summary"));
  const current = stops.findIndex((row) => row.contains(document.activeElement));
  stops[Math.max(current + step, 0)]?.querySelector("a, summary").focus();
}

let previousKey;
addEventListener("keydown", (event) => {
  const afterG = previousKey === "g";
  previousKey = null;
  if (event.key === "Escape") document.activeElement.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
  previousKey = event.key;
  if (afterG) [...document.querySelectorAll("[data-key]")].find((link) => link.dataset.key === event.key)?.click();
  else if (event.key === "j") move(1);
  else if (event.key === "k") move(-1);
  else if (event.key === "/") {
    event.preventDefault();
    document.getElementById("search")?.select();
  }
});
