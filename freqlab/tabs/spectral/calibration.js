// Picking a grey patch, or a chart's corners, on the photo. Places are in the photo's own pixels.

import { all, one } from "../../server/static/dom.js";
import * as settings from "../../server/static/settings.js";

const PROMPTS = {
  patch: ["Click something white or grey."],
  chart: ["first", "second", "third", "last"].map((nth) => `Click the ColorChecker's ${nth} corner.`),
};
const PATCH_SIDE = 5;

let [target, corners, redraw] = [null, [], () => {}];

/** `onChange` is called when there are other marks to draw. */
export function start(onChange) {
  redraw = onChange;
  for (const button of all("[data-picks]")) button.onclick = () => arm(button.dataset.picks === target ? null : button.dataset.picks);
  one("#forget-picks").onclick = () => choose({});
  settings.watch(["scene", "patch", "chart"], () => arm(null));
  settings.watch(["lamp"], showKelvins);
  showKelvins();
  arm(null);
}

const showKelvins = () => (settings.control("kelvins").closest("label").hidden = settings.get("lamp") !== "kelvins");

function arm(next, clicked = []) {
  [target, corners] = [next, clicked];
  for (const button of all("[data-picks]")) button.ariaPressed = String(button.dataset.picks === target);
  one("#pick-prompt").textContent = PROMPTS[target]?.[corners.length] ?? "";
  one("#forget-picks").hidden = !settings.get("patch") && !settings.get("chart");
  redraw();
}

function choose(chosen) {
  for (const name of ["patch", "chart"]) settings.set(name, chosen[name]?.join(",") ?? "");
}

/** Whether this click, on a pixel of the preview, was for calibration. */
export function took([x, y, width, height]) {
  if (!target) return false;
  const reach = (PATCH_SIDE - 1) / 2;
  if (target === "patch") choose({ patch: [Math.max(0, x - reach * width), Math.max(0, y - reach * height), PATCH_SIDE * width, PATCH_SIDE * height] });
  else if (corners.length === 3) choose({ chart: [...corners.flat(), x, y] });
  else arm(target, [...corners, [x, y]]);
  return true;
}

/** @returns {any[]} The boxes to mark on the photo. */
export function boxes() {
  const numbers = (name) => (settings.get(name).match(/\d+/g) ?? []).map(Number);
  const [patch, chart] = [numbers("patch"), target === "chart" ? corners.flat() : numbers("chart")];
  const points = chart.flatMap((x, i) => (i % 2 ? [] : [[x, chart[i + 1], 1, 1]]));
  return patch.length ? [patch, ...points] : points;
}
