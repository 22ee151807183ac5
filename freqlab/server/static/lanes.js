// Keeps each visible view up to date. Every view has a lane of its own, so a quick one never
// waits for a slow one, and at most one request in flight, so the last setting always wins.

import { all, one } from "./dom.js";
import * as settings from "./settings.js";
import { fetchView } from "./sheet.js";

/** @type {Record<string, import("./viewer.js").Viewer>} */
export const viewers = {};
/** @type {Record<string, import("./chart.js").Chart>} */
export const charts = {};
/** By view name: what a tab's script does with the `data` of each answer. */
export const onData = {};
/** By view name: the view whose answer it lets go first, since the server runs one at a time. */
export const yieldsTo = {};

// A shorter wait shows no sign, which would flicker and take the network's cores to draw.
const SLOW_MS = 300;
const lanes = [];

export const settingsOf = (view) => settings.getAll(window.freqlab.views[view]);

export function start() {
  for (const section of all(".lab [data-views]")) {
    const own = section.dataset.views.split(" ").map((view) => ({ view, section, shown: null, busy: false, slow: false, error: null }));
    lanes.push(...own);
    // Views far down the page, in a closed fold or on another tab cost nothing until they near the screen.
    const observer = new IntersectionObserver((entries) => {
      section.onScreen = entries.at(-1).isIntersecting;
      own.forEach(refresh);
    });
    observer.observe(section);
  }
  for (const lane of lanes) settings.watch(window.freqlab.views[lane.view], () => queueMicrotask(() => refresh(lane)));
  document.addEventListener("toggle", () => lanes.forEach(refresh), true);
}

export function report(section, message) {
  section.querySelector(".problem").textContent = message ?? "";
}

async function refresh(lane) {
  const { view, section } = lane;
  const current = () => JSON.stringify(settingsOf(view));
  const siblings = lanes.filter((other) => other.section === section);
  const mark = (changes) => {
    Object.assign(lane, changes);
    const stale = lane.shown !== current();
    for (const figure of section.querySelectorAll(`[data-source="${view}"]`)) {
      figure.classList.toggle("stale", stale);
      figure.toggleAttribute("data-slow", lane.slow);
    }
    section.toggleAttribute("data-slow", siblings.some(({ slow }) => slow));
    section.ariaBusy = String(siblings.some(({ busy }) => busy));
  };
  mark();
  if (lane.busy) return;
  const leader = siblings.find((other) => other.view === yieldsTo[view]);
  while (section.onScreen && section.checkVisibility() && lane.shown !== current()) {
    mark({ busy: true });
    const timer = setTimeout(mark, SLOW_MS, { slow: true });
    if (leader) await leader.answer;
    const asked = current();
    const sheet = await (lane.answer = fetchView(view, JSON.parse(asked)));
    clearTimeout(timer);
    Object.assign(lane, { shown: asked, error: sheet.error, slow: false });
    if (!sheet.error) apply(sheet, view);
    const failed = siblings.find(({ error }) => error);
    report(section, failed?.error);
    section.classList.toggle("failed", Boolean(failed));
  }
  mark({ busy: false });
}

/** @param {Sheet} sheet */
function apply(sheet, view) {
  for (const [name, text] of Object.entries(sheet.text)) one(`[data-text="${name}"]`).textContent = text;
  for (const [name, panels] of Object.entries(sheet.viewers)) viewers[name].show(panels, view);
  for (const [name, chart] of Object.entries(sheet.charts)) {
    charts[name].record = sheet.data.record ?? {};
    charts[name].show(chart);
  }
  onData[view]?.(sheet.data);
}
