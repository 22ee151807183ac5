// The Spectral tab's own behaviour. Whole cubes, (31, H, W), are held here, so bands, spectra
// and pins need no trip to the server.

import { COLOURS } from "../../server/static/chart.js";
import { button, clamp, make, one } from "../../server/static/dom.js";
import { charts, isCurrent, onData, report, settingsOf, viewers, yieldsTo } from "../../server/static/lanes.js";
import * as settings from "../../server/static/settings.js";
import { fetchView } from "../../server/static/sheet.js";
import { upload } from "../../server/static/uploads.js";
import * as calibration from "./calibration.js";

const MOST_PINS = 6;
const SOURCE = "spectral/cubes";
const BOUNDS = "spectral/bounds";

let cubes = null;
let bounds = null;
let pinSeries = [];
let charted = [];

/** Until then, the cubes here are those of an earlier scene. */
const ready = () => isCurrent(SOURCE);

export function start() {
  onData[SOURCE] = (data) => {
    cubes = data;
    one("#truth").hidden = !cubes?.truth;
    if (cubes) {
      const bands = cubes.wavelengths.map((nm, band) => [`${nm}nm`, { title: `${nm} nm`, values: plane(cubes.estimate, band), scale: scale() }]);
      viewers.bands.show(Object.fromEntries(bands), SOURCE);
      for (const name of ["spectral", "bands", "doubt", "maps"]) viewers[name].block = cubes.block;
      showBand();
    }
    showPins();
  };
  yieldsTo[BOUNDS] = SOURCE;
  onData[BOUNDS] = (data) => {
    bounds = data;
    showPins();
  };
  calibration.start(showPins);
  settings.watch(["band"], () => cubes && showBand());
  settings.watch(["pins"], showPins);
  charts.spectrum.table = async () => {
    const sheet = await fetchView("spectral/pinned", { ...settingsOf("spectral/pinned"), pins: written(charted) });
    report(charts.spectrum.root.closest("section"), sheet.error);
    return sheet.charts?.spectrum;
  };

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

const reduced = () => Math.max(...cubes.block) > 1;
const scale = () => ({ label: "reflectance", low: 0, high: cubes.peak, map: "light" });

function plane(cube, band) {
  const [, height, width] = cube.shape;
  return { ...cube, shape: [height, width], levels: cube.levels.subarray(band * height * width, (band + 1) * height * width) };
}

function showBand() {
  const nm = Number(settings.get("band"));
  const values = plane(cubes.estimate, cubes.wavelengths.indexOf(nm));
  const panels = { estimate: { title: `${cubes.label}, ${nm} nm`, values, scale: scale(), caption: `All 31 bands in ${Math.round(1000 * cubes.seconds)} ms` }, truth: null, error: null };
  if (cubes.truth) {
    const truth = plane(cubes.truth, cubes.wavelengths.indexOf(nm));
    const levels = new Float32Array(values.levels.length);
    let [squares, count] = [0, 0];
    for (let i = 0; i < levels.length; i++) {
      levels[i] = values.low + values.step * values.levels[i] - truth.low - truth.step * truth.levels[i];
      if (Number.isNaN(levels[i])) continue;
      squares += levels[i] ** 2;
      count++;
    }
    panels.truth = { title: `Truth, ${nm} nm`, values: truth, scale: scale() };
    panels.error = {
      title: `Error, ${nm} nm`,
      values: { shape: values.shape, levels, low: 0, step: 1 },
      scale: { label: "estimate − truth", low: -0.15, high: 0.15, map: "PuOr_r" },
      caption: `RMSE ${Math.sqrt(squares / count).toFixed(4)} in this band${reduced() ? " of the preview" : ""}`,
    };
  }
  viewers.spectral.show(panels, SOURCE);
  showSpectra();
}

/** @typedef {[x: number, y: number, width: number, height: number]} Pin In the photo's pixels, not the preview's. */

/** @returns {Pin} */
function region(from, to) {
  const [[, height, width], [across, down]] = [cubes.estimate.shape, cubes.block];
  const [xs, ys] = [[from.x * width, to.x * width], [from.y * height, to.y * height]].map((pair) => pair.map(Math.floor));
  return [Math.min(...xs) * across, Math.min(...ys) * down, (Math.abs(xs[1] - xs[0]) + 1) * across, (Math.abs(ys[1] - ys[0]) + 1) * down];
}

/** @returns {Pin[]} */
function pins() {
  const [height, width] = cubes.size;
  const all = [...settings.get("pins").matchAll(/(\d+)\.(\d+)\.(\d+)\.(\d+)/g)].map((match) => match.slice(1).map(Number));
  const within = all.filter(([x, y]) => x < width && y < height).slice(-MOST_PINS);
  return within.map(([x, y, w, h]) => [x, y, clamp(w, 1, width - x), clamp(h, 1, height - y)]);
}

const written = (list) => list.map((pin) => pin.join(".")).join("_");
const setPins = (list) => settings.set("pins", written(list));
const addPin = (pin) => setPins([...pins(), pin]);
const place = ([x, y, w, h]) => (w * h > 1 ? `${w} × ${h} at (${x}, ${y})` : `(${x}, ${y})`);

function mark([x, y, w, h], index) {
  const [width, height] = [cubes.estimate.shape[2] * cubes.block[0], cubes.estimate.shape[1] * cubes.block[1]];
  return { x: x / width, y: y / height, width: w / width, height: h / height, colour: COLOURS[index], label: String(index + 1) };
}

function showPins() {
  const list = ready() ? pins() : [];
  const picked = ready() ? calibration.boxes().map((box) => ({ ...mark(box, 0), colour: "#fff", label: "" })) : [];
  viewers.spectral.setMarks([...list.map(mark), ...picked]);
  for (const name of ["doubt", "maps"]) viewers[name].setMarks(list.map(mark).slice(-1));
  if (ready()) [one("#pin-y").max, one("#pin-x").max] = cubes.size.map((side) => side - 1);
  const items = list.map((pin, index) => {
    const remove = button("×", `Remove pin ${index + 1}`, () => setPins(list.toSpliced(index, 1)));
    return make("li", { style: `border-color: ${COLOURS[index]}` }, `${index + 1}: ${place(pin)}`, remove);
  });
  one("#pins").replaceChildren(...items);
  pinSeries = list.flatMap((pin, index) => curves(pin, `${index + 1}: ${place(pin)}`, index));
  showSpectra();
}

/** The mean spectrum of the preview's pixels under a pin and, for several, their standard deviation. */
function spectrum(cube, [x, y, w, h]) {
  const span = (start, length, block, side) => [Math.min(Math.floor(start / block), side - 1), Math.min(Math.ceil((start + length) / block), side)];
  const [[left, right], [top, bottom]] = [span(x, w, cubes.block[0], cube.shape[2]), span(y, h, cubes.block[1], cube.shape[1])];
  const moments = Array.from({ length: cube.shape[0] }, (_, band) => {
    const { levels, shape } = plane(cube, band);
    let [sum, squares, count] = [0, 0, 0];
    for (let row = top; row < bottom; row++) {
      for (let i = row * shape[1] + left; i < row * shape[1] + right; i++) {
        if (Number.isNaN(levels[i])) continue;
        sum += levels[i];
        squares += levels[i] ** 2;
        count++;
      }
    }
    return [cube.low + (cube.step * sum) / count, cube.step * Math.sqrt(Math.max(0, squares / count - (sum / count) ** 2))];
  });
  return { x: cubes.wavelengths, y: moments.map(([mean]) => mean), spread: w * h > 1 ? moments.map(([, spread]) => spread) : null };
}

/** The edges of the 90% interval round a pin's spectrum `y`. They come as weights of a few shapes. */
function interval(pin, y) {
  if (!bounds || !isCurrent(BOUNDS)) return {};
  const weights = spectrum(bounds.weights, pin).y;
  const edge = (i) => Math.max(0, weights.reduce((sum, weight, k) => sum + weight * bounds.shapes[k][i], 0));
  return { low: y.map((value, i) => Math.min(value, edge(i))), high: y.map((value, i) => Math.max(value, edge(y.length + i))) };
}

function curves(pin, label, colour) {
  const curve = (cube) => ({ ...spectrum(cube, pin), label, colour });
  const estimate = curve(cubes.estimate);
  Object.assign(estimate, interval(pin, estimate.y));
  if (!cubes.truth) return [estimate];
  const other = (cube, text) => ({ ...curve(cube), label: `${label}, ${text}`, spread: null, unlisted: true });
  return [estimate, { ...other(cubes.truth, "truth"), dashed: true }, { ...other(cubes.baseline, cubes.baseline_label), faint: true }];
}

function showSpectra() {
  if (!cubes) return charts.spectrum.show(null);
  const at = ready() && (viewers.spectral.cursor ?? (pinSeries.length ? null : { x: 0.42, y: 0.38 }));
  const pointed = at ? [region(at, at)] : [];
  const live = pointed.flatMap((pin) => curves(pin, (reduced() ? "" : "Pixel ") + place(pin), "ink"));
  charted = pinSeries.length ? pins() : pointed;
  const title = cubes.truth ? `${cubes.label} (thick), truth (dashed), ${cubes.baseline_label} (thin)` : "Estimated spectra, with their 90% intervals";
  const axes = { x_label: "Wavelength (nm)", y_label: "Reflectance", include: [0, 0.999 * cubes.peak], marker: Number(settings.get("band")) };
  charts.spectrum.show({ title: reduced() ? `Preview: ${title}` : title, ...axes, series: [...pinSeries, ...live] });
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
