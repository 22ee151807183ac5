// Keeps each visible view up to date. Every view has a lane of its own, so a quick one never
// waits for a slow one, and at most one request in flight, so the last setting always wins.

import { all, button, one } from "./dom.js";
import * as settings from "./settings.js";
import { fetchView } from "./sheet.js";

/** @type {Record<string, import("./viewer.js").Viewer>} */
export const viewers = {};
/** @type {Record<string, import("./chart.js").Chart>} */
export const charts = {};
/** By view name: what a tab's script does with the `data` of each answer, which is null if the view failed. */
export const onData = {};
/** By view name: the view whose answer it lets go first, since the server runs one at a time. */
export const yieldsTo = {};

// A shorter wait shows no sign, which would flicker and take the network's cores to draw.
const SLOW_MS = 300;
const lanes = [];

export const settingsOf = (view) => settings.getAll(window.freqlab.views[view]);

export function start() {
  for (const section of all(".lab [data-views]")) {
    const own = section.dataset.views.split(" ").map((view) => ({ view, section, shown: null, running: null, slow: false, error: null }));
    lanes.push(...own);
    // Views far down the page, in a closed fold or on another tab cost nothing until they near the screen.
    const observer = new IntersectionObserver((entries) => {
      section.onScreen = entries.at(-1).isIntersecting;
      for (const lane of own) refresh(lane);
    });
    observer.observe(section);
  }
  for (const lane of lanes) settings.watch(window.freqlab.views[lane.view], () => queueMicrotask(() => refresh(lane)));
  document.addEventListener("toggle", () => lanes.forEach((lane) => refresh(lane)), true);
}

export function report(section, message) {
  section.querySelector(".problem").textContent = message ?? "";
}

const wanted = (lane) => JSON.stringify(settingsOf(lane.view));
const isStale = (lane) => lane.shown !== wanted(lane);

export const isCurrent = (view) => lanes.some((lane) => lane.view === view && !lane.error && !isStale(lane));

/** A button that saves, once all that is beside it is of one and the same settings. */
export function saveButton(text, title, save) {
  const element = button(text, title, async () => {
    const own = lanes.filter(({ section }) => section.contains(element));
    element.textContent = "Waiting…";
    while (own.some(isStale)) await Promise.all(own.map((lane) => refresh(lane, true)));
    await save();
    element.textContent = text;
  });
  return element;
}

function refresh(lane, evenUnseen = false) {
  const due = () => isStale(lane) && (evenUnseen || (lane.section.onScreen && lane.section.checkVisibility()));
  if (!lane.running && due()) lane.running = update(lane, due);
  mark(lane);
  return lane.running;
}

async function update(lane, due) {
  const siblings = lanes.filter(({ section }) => section === lane.section);
  const leader = siblings.find(({ view }) => view === yieldsTo[lane.view]);
  do {
    const timer = setTimeout(() => mark(Object.assign(lane, { slow: true })), SLOW_MS);
    if (leader) await leader.answer;
    const asked = wanted(lane);
    const sheet = await (lane.answer = fetchView(lane.view, JSON.parse(asked)));
    clearTimeout(timer);
    Object.assign(lane, { shown: asked, error: sheet.error, slow: false });
    (sheet.error ? withdraw : apply)(lane.view, sheet);
    report(lane.section, siblings.find(({ error }) => error)?.error);
    mark(lane);
  } while (due());
  mark(Object.assign(lane, { running: null }));
}

function mark(lane) {
  const siblings = lanes.filter(({ section }) => section === lane.section);
  for (const figure of all(`figure[data-source="${lane.view}"]`, lane.section)) {
    figure.classList.toggle("stale", isStale(lane));
    figure.toggleAttribute("data-slow", lane.slow);
  }
  lane.section.toggleAttribute("data-slow", siblings.some(({ slow }) => slow));
  lane.section.ariaBusy = String(siblings.some(({ running }) => running));
}

/** @param {Sheet} sheet */
function apply(view, sheet) {
  for (const [name, text] of Object.entries(sheet.text)) {
    one(`[data-text="${name}"]`).dataset.source = view;
    one(`[data-text="${name}"]`).textContent = text;
  }
  for (const [name, panels] of Object.entries(sheet.viewers)) viewers[name].show(panels, view, sheet.aspect);
  for (const [name, chart] of Object.entries(sheet.charts)) {
    charts[name].root.dataset.source = view;
    charts[name].show(chart);
  }
  onData[view]?.(sheet.data);
}

/** What a view showed before it failed is of other settings, so nobody may read, pin or save it. */
function withdraw(view) {
  for (const text of all(`[data-text][data-source="${view}"]`)) text.textContent = "";
  for (const chart of all(`[data-chart][data-source="${view}"]`)) charts[chart.dataset.chart].show(null);
  for (const viewer of Object.values(viewers)) viewer.withdraw(view);
  onData[view]?.(null);
}
