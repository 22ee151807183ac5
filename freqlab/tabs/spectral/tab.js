// The Spectral tab's own behaviour. The band on screen arrives first. Whole cubes follow, after which
// bands and spectra are drawn with no trip to the server.

import { COLOURS } from "../../server/static/chart.js";
import { button, clamp, make, one } from "../../server/static/dom.js";
import { charts, followsItself, isCurrent, onData, report, settingsOf, viewers, yieldsTo } from "../../server/static/lanes.js";
import * as settings from "../../server/static/settings.js";
import { fetchView } from "../../server/static/sheet.js";
import { Waiting } from "../../server/static/status.js";
import { upload } from "../../server/static/uploads.js";
import { difference } from "../../server/static/values.js";
import * as calibration from "./calibration.js";
import { exactSpectra, written } from "./spectra.js";

const MOST_PINS = 6;
const BAND = "spectral/band";
const CUBES = "spectral/cubes";

let facts = null;
let cubes = null;
let charted = [];

/** Until then, what is here is of an earlier scene. */
const ready = () => isCurrent(BAND, ["band"]);
const whole = () => ready() && isCurrent(CUBES);

export function start() {
  Object.assign(yieldsTo, { [BAND]: "spectral/photo", [CUBES]: BAND });
  followsItself[BAND] = () => (isCurrent(CUBES) ? ["band"] : []);
  onData[BAND] = (data) => {
    facts = data;
    one("#truth").hidden = !facts?.planes.truth;
    for (const name of facts ? ["spectral", "bands", "doubt", "maps"] : []) viewers[name].block = facts.block;
    showAll();
  };
  onData[CUBES] = (data) => {
    cubes = data;
    showAll();
  };
  calibration.start(showPins);
  settings.watch(["band"], () => whole() && showBand());
  settings.watch(["pins"], showPins);
  charts.spectrum.table = fullSizeSpectra;

  const viewer = viewers.spectral;
  viewer.on.cursor = showSpectra;
  viewer.on.pick = (_, at) => ready() && !calibration.took(region(at, at)) && addPin(region(at, at));
  for (const name of ["doubt", "maps"]) viewers[name].on.pick = (_, at) => ready() && addPin(region(at, at));
  viewer.on.drag = (_, from, event) => {
    if (!ready() || !event.shiftKey) return null;
    let box = region(from, from);
    const move = (to) => viewer.setMarks([...pins(), (box = region(from, to))].map(mark));
    return { move, end: () => addPin(box) };
  };
  viewers.bands.on.pick = (id) => settings.set("band", String(parseInt(id)));
  one("#pin-form").onsubmit = (event) => {
    event.preventDefault();
    const [x, y, size] = ["x", "y", "size"].map((part) => one(`#pin-${part}`).valueAsNumber);
    if (ready()) addPin([x, y, size, size]);
  };
  one("#webcam").onclick = takePhoto;
}

const reduced = () => Math.max(...facts.block) > 1;
const previewShape = () => facts.planes.estimate.values.shape;

function showAll() {
  if (whole()) {
    const bands = facts.wavelengths.map((nm, band) => [`${nm}nm`, { title: `${nm} nm`, values: cubes.estimate.planes[band], scale: facts.scale }]);
    viewers.bands.show(Object.fromEntries(bands), CUBES);
  }
  if (facts) showBand();
  showPins();
}

function showBand() {
  const band = whole() ? facts.wavelengths.indexOf(Number(settings.get("band"))) : facts.band;
  const [{ scale }, nm] = [facts, facts.wavelengths[band]];
  const [values, truth] = ["estimate", "truth"].map((name) => (band === facts.band ? facts.planes[name]?.values : cubes[name]?.planes[band]));
  const panels = { estimate: { title: `${facts.label}, ${nm} nm`, values, scale, caption: `All 31 bands in ${Math.round(1000 * facts.seconds)} ms` }, truth: null, error: null };
  if (truth) {
    panels.truth = { title: `Truth, ${nm} nm`, values: truth, scale };
    panels.error = {
      title: `Error, ${nm} nm`,
      values: difference(values, truth),
      scale: { label: "estimate − truth", low: -0.15, high: 0.15, map: "PuOr_r" },
      caption: `RMSE ${facts.rmse[band].toFixed(4)} in this band${reduced() ? " of the preview" : ""}`,
    };
  }
  viewers.spectral.show(panels, BAND);
  showSpectra();
}

/** @typedef {[x: number, y: number, width: number, height: number]} Pin In the photo's pixels, not the preview's. */

/** @returns {Pin} */
function region(from, to) {
  const [[height, width], [across, down]] = [previewShape(), facts.block];
  const [xs, ys] = [[from.x * width, to.x * width], [from.y * height, to.y * height]].map((pair) => pair.map(Math.floor));
  return [Math.min(...xs) * across, Math.min(...ys) * down, (Math.abs(xs[1] - xs[0]) + 1) * across, (Math.abs(ys[1] - ys[0]) + 1) * down];
}

/** @returns {Pin[]} */
function pins() {
  const [height, width] = facts.size;
  const all = [...settings.get("pins").matchAll(/(\d+)\.(\d+)\.(\d+)\.(\d+)/g)].map((match) => match.slice(1).map(Number));
  const within = all.filter(([x, y]) => x < width && y < height).slice(-MOST_PINS);
  return within.map(([x, y, w, h]) => [x, y, clamp(w, 1, width - x), clamp(h, 1, height - y)]);
}

const setPins = (list) => settings.set("pins", written(list));
const addPin = (pin) => setPins([...pins(), pin]);
const place = ([x, y, w, h]) => (w * h > 1 ? `${w} × ${h} at (${x}, ${y})` : `(${x}, ${y})`);

function mark([x, y, w, h], index) {
  const [width, height] = [previewShape()[1] * facts.block[0], previewShape()[0] * facts.block[1]];
  return { x: x / width, y: y / height, width: w / width, height: h / height, colour: COLOURS[index], label: String(index + 1) };
}

function showPins() {
  const list = ready() ? pins() : [];
  const picked = ready() ? calibration.boxes().map((box) => ({ ...mark(box, 0), colour: "#fff", label: "" })) : [];
  viewers.spectral.setMarks([...list.map(mark), ...picked]);
  for (const name of ["doubt", "maps"]) viewers[name].setMarks(list.map(mark).slice(-1));
  if (ready()) [one("#pin-y").max, one("#pin-x").max] = facts.size.map((side) => side - 1);
  const items = list.map((pin, index) => {
    const remove = button("×", `Remove pin ${index + 1}`, () => setPins(list.toSpliced(index, 1)));
    return make("li", { style: `border-color: ${COLOURS[index]}` }, `${index + 1}: ${place(pin)}`, remove);
  });
  one("#pins").replaceChildren(...items);
  showSpectra();
}

/** The mean spectrum of the preview's pixels under a pin, from the cube that is here. */
function nearSpectrum(cube, [x, y, w, h]) {
  const span = (start, length, block, side) => [Math.min(Math.floor(start / block), side - 1), Math.min(Math.ceil((start + length) / block), side)];
  const [[left, right], [top, bottom]] = [span(x, w, facts.block[0], cube.shape[1]), span(y, h, facts.block[1], cube.shape[0])];
  return { x: facts.wavelengths, y: cube.meanOver(left, top, right, bottom), error: cube.error };
}

function curves(pin, label, colour, exact) {
  const near = (name) => whole() && cubes[name] && nearSpectrum(cubes[name], pin);
  const { estimate, truth, baseline } = exact ?? { estimate: near("estimate"), truth: near("truth"), baseline: null };
  const other = (series, text, style) => series && { ...series, label: `${label}, ${text}`, colour, spread: null, unlisted: true, ...style };
  const own = estimate && { ...estimate, label, colour, spread: pin[2] * pin[3] > 1 ? estimate.spread : null };
  return [own, other(truth, "truth", { dashed: true }), other(baseline, facts.baseline_label, { faint: true })].filter(Boolean);
}

function showSpectra() {
  if (!facts) return charts.spectrum.show(null);
  const pinned = ready() ? pins() : [];
  const at = ready() && (viewers.spectral.cursor ?? (pinned.length ? null : { x: 0.42, y: 0.38 }));
  const boxes = at ? [...pinned, region(at, at)] : pinned;
  const exact = exactSpectra(boxes, showSpectra);
  const series = boxes.flatMap((pin, i) => (pinned[i] ? curves(pin, `${i + 1}: ${place(pin)}`, i, exact[i]) : curves(pin, (reduced() ? "" : "Pixel ") + place(pin), "ink", exact[i])));
  charted = pinned.length ? pinned : boxes;
  const title = facts.planes.truth ? `${facts.label} (thick), truth (dashed), ${facts.baseline_label} (thin)` : "Estimated spectra, with their 90% intervals";
  const axes = { x: facts.wavelengths, x_label: "Wavelength (nm)", y_label: "Reflectance", include: [0, 0.999 * facts.scale.high], marker: Number(settings.get("band")) };
  charts.spectrum.show({ title: reduced() ? `Preview: ${title}` : title, ...axes, series });
}

/** For the CSV. Of a large photo this takes as long as an export. */
async function fullSizeSpectra() {
  const [section, stop] = [charts.spectrum.root.closest("section"), new AbortController()];
  const waiting = new Waiting(() => stop.abort()).perchOn(section);
  const options = { signal: stop.signal, onStatus: (status) => waiting.show(status) };
  const sheet = await fetchView("spectral/pinned", { ...settingsOf("spectral/pinned"), pins: written(charted) }, options).catch(() => null);
  waiting.leave();
  report(section, sheet?.error);
  return sheet?.charts?.spectrum;
}

async function takePhoto() {
  const dialog = one("#webcam-dialog");
  const video = dialog.querySelector("video");
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: true });
  } catch {
    return report(viewers.spectral.root.closest("section"), "No camera could be opened. The browser needs your permission, and HTTPS or localhost.");
  }
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (dialog.returnValue === "take" && video.videoWidth) {
      const canvas = make("canvas", { width: video.videoWidth, height: video.videoHeight });
      canvas.getContext("2d").drawImage(video, 0, 0);
      canvas.toBlob((blob) => upload("scene", [new File([blob], "webcam.png")]));
    }
    for (const track of video.srcObject.getTracks()) track.stop();
  };
  dialog.showModal();
}
