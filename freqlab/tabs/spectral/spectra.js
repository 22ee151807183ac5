// Exact spectra and their intervals, fetched for the pins and for wherever the pointer rests.

import { settingsOf } from "../../server/static/lanes.js";
import { fetchView } from "../../server/static/sheet.js";

const VIEW = "spectral/pointed";
const REST_MS = 80;

/** By box, for the scene that `scene` describes. */
let known = new Map();
let [scene, asking] = ["", { pins: "", timer: 0, stop: new AbortController() }];

export const written = (boxes) => boxes.map((box) => box.join(".")).join("_");

/** {estimate, baseline, truth} for each box, or undefined while it is on its way. Then `redraw` is called. */
export function exactSpectra(boxes, redraw) {
  const now = JSON.stringify({ ...settingsOf(VIEW), pins: "" });
  if (scene !== now) [scene, known, asking.pins] = [now, new Map(), null];
  const lacking = boxes.filter((box) => !known.has(String(box)));
  if (asking.pins !== written(lacking)) {
    clearTimeout(asking.timer);
    asking.stop.abort();
    const [pins, stop, store] = [written(lacking), new AbortController(), known];
    const ask = async () => {
      const sheet = await fetchView(VIEW, { ...JSON.parse(now), pins }, { signal: stop.signal }).catch(() => null);
      if (!sheet?.charts) return;
      lacking.forEach((box, i) => {
        const [estimate, baseline, truth] = sheet.charts.spectrum.series.filter((_, n) => n % lacking.length === i);
        store.set(String(box), { estimate, baseline, truth });
      });
      redraw();
    };
    asking = { pins, stop, timer: pins && setTimeout(ask, REST_MS) };
  }
  return boxes.map((box) => known.get(String(box)));
}
