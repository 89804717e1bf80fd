// Live updates and keyboard shortcuts. Every page also works without them.
"use strict";

const REFRESH_MS = 2000;
const live = document.getElementById("live");
const pulse = document.getElementById("pulse");
let shown = live?.innerHTML;

async function refresh() {
  const response = await fetch(location.href, { redirect: "error" });
  if (response.status === 401) location.reload();
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
  // Replacing the page would take away what someone is about to copy.
  if (fresh.innerHTML === shown || !getSelection().isCollapsed) return;
  shown = fresh.innerHTML;

  const opened = [...live.querySelectorAll("details[open]")].map((old) => [old.id, old.querySelector("pre").scrollTop]);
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
}

async function keepRefreshing() {
  if (!document.hidden) {
    const isLive = await refresh().then(() => true, () => false);
    if (pulse.classList.contains("off") === isLive) pulse.textContent = isLive ? "Live" : "Not updating";
    pulse.classList.toggle("off", !isLive);
  }
  setTimeout(keepRefreshing, REFRESH_MS);
}

if (live) setTimeout(keepRefreshing, REFRESH_MS);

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
