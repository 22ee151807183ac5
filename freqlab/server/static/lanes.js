// Keeps each visible view up to date. Every view has a lane of its own, so a quick one never
// waits for a slow one, and at most one request in flight, so the last setting always wins.

import { all, button, one } from "./dom.js";
import { sharpened } from "./exact.js";
import * as settings from "./settings.js";
import { fetchView } from "./sheet.js";
import { SLOW_MS, Waiting } from "./status.js";

/** @type {Record<string, import("./viewer.js").Viewer>} */
export const viewers = {};
/** @type {Record<string, import("./chart.js").Chart>} */
export const charts = {};
/** By view name: what a tab's script does with the `data` of each answer, which is null if the view failed. */
export const onData = {};
/** By view name: the view that it lets go first, to the server and then down the wire. */
export const yieldsTo = {};
/** By view name: a function that names the settings which, for now, the tab's script follows by itself. */
export const followsItself = {};

const CANCELLED = { error: "Cancelled.", again: true };
const FEW_BYTES = 300e3; // These arrive before a count of them could be read.
const lanes = [];
/** By section. @type {Map<Element, Waiting>} */
const waits = new Map();

export const settingsOf = (view) => settings.getAll(window.freqlab.views[view]);

export function start() {
  for (const section of all(".lab [data-views]")) {
    const own = section.dataset.views.split(" ").map((view) => ({ view, section, shown: null, running: null, slow: false, error: null }));
    lanes.push(...own);
    waits.set(section, new Waiting(() => own.forEach((lane) => lane.stop?.abort(CANCELLED))).perchOn(section));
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

/** `again`, if given, is what a Try again button does. */
export function report(section, message, again) {
  section.querySelector(".problem").replaceChildren(...(message ? [message] : []), ...(message && again ? [button("Try again", "Try again", again)] : []));
}

const differs = (lane, values, except = followsItself[lane.view]?.() ?? []) =>
  !values || Object.entries(settingsOf(lane.view)).some(([name, value]) => value !== values[name] && !except.includes(name));
const isStale = (lane) => differs(lane, lane.shown);

/** `except` names settings that may have changed since. */
export const isCurrent = (view, except) => lanes.some((lane) => lane.view === view && !lane.error && !differs(lane, lane.shown, except));

/** A button that saves, once all that is beside it is of one and the same settings. */
export function saveButton(text, title, save) {
  const element = button(text, title, async () => {
    const own = lanes.filter(({ section }) => section.contains(element));
    element.textContent = "Waiting…";
    do {
      await Promise.all(own.map((lane) => refresh(lane, true)));
      await sharpened();
    } while (own.some(isStale));
    await save();
    element.textContent = text;
  });
  return element;
}

function refresh(lane, evenUnseen = false) {
  const due = () => isStale(lane) && (evenUnseen || (lane.section.onScreen && lane.section.checkVisibility()));
  if (!lane.running && due()) lane.running = update(lane, due);
  // Each request gets a moment, so that pictures follow a moving slider and a busy server is not flooded.
  if (lane.overdue && differs(lane, lane.asked)) lane.stop.abort();
  mark(lane);
  return lane.running;
}

async function update(lane, due) {
  const siblings = lanes.filter(({ section }) => section === lane.section);
  do {
    const timer = setTimeout(() => refresh(Object.assign(lane, { slow: true, overdue: true })), SLOW_MS);
    const sheet = await ask(lane, siblings.find(({ view }) => view === yieldsTo[lane.view]));
    clearTimeout(timer);
    lane.overdue = false;
    if (!sheet) continue;
    Object.assign(lane, { shown: lane.asked, error: sheet.error, again: sheet.again, slow: false });
    (sheet.error ? withdraw : apply)(lane.view, sheet);
    const failed = siblings.filter(({ error }) => error);
    const again = () => failed.forEach((each) => refresh(Object.assign(each, { shown: null })));
    report(lane.section, failed[0]?.error, failed[0]?.again && again);
    mark(lane);
  } while (due());
  mark(Object.assign(lane, { running: null, slow: false }));
}

/** Null, if the settings moved on meanwhile. @returns {Promise<Sheet>} */
async function ask(lane, leader) {
  const [stop, answered, received] = [new AbortController(), Promise.withResolvers(), Promise.withResolvers()];
  Object.assign(lane, { stop, asked: settingsOf(lane.view), status: null, answered: answered.promise, received: received.promise });
  const onStatus = (status) => mark(Object.assign(lane, { status }));
  try {
    if (leader) await leader.answered;
    const beforeArrays = async () => {
      answered.resolve(null);
      lane.receiving = true;
      await leader?.received;
      // What is higher on the screen has a slow link to itself.
      const isAbove = (other) => other.receiving && other.section !== lane.section && other.section.onScreen;
      for (let above; (above = lanes.slice(0, lanes.indexOf(lane)).find(isAbove)); ) await above.received;
    };
    const sheet = await fetchView(lane.view, (lane.asked = settingsOf(lane.view)), { signal: stop.signal, onStatus, beforeArrays });
    stop.signal.throwIfAborted();
    return sheet;
  } catch (error) {
    if (!stop.signal.aborted) reportError(error);
    return stop.signal.aborted ? (stop.signal.reason === CANCELLED ? CANCELLED : null) : { error: "That could not be shown.", again: true };
  } finally {
    Object.assign(lane, { status: null, receiving: false });
    for (const { resolve } of [answered, received]) resolve(null);
  }
}

function mark(lane) {
  const siblings = lanes.filter(({ section }) => section === lane.section);
  for (const figure of all(`figure[data-source="${lane.view}"]`, lane.section)) {
    figure.classList.toggle("stale", isStale(lane));
    figure.toggleAttribute("data-slow", lane.slow);
  }
  lane.section.toggleAttribute("data-slow", siblings.some(({ slow }) => slow));
  lane.section.ariaBusy = String(siblings.some(({ running }) => running));
  const worthSaying = ({ slow, status }) => slow && status && !(status.total < FEW_BYTES);
  waits.get(lane.section).show(siblings.find(worthSaying)?.status);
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
