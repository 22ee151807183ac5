// Keeps numbers and pictures true, though arrays arrive coarse: the exact value where the pointer
// rests, and finer levels once a window is narrow enough to show the difference.

import { short } from "./dom.js";
import { Gone, persist, request } from "./network.js";
import { decode } from "./values.js";

const REST_MS = 80;
const COLOURS = 256;

/** Only those digits that are sure, of a value known to within `error`. */
export function roughly(value, error = 0) {
  if (!error || Number.isNaN(value)) return short(value);
  const digits = [3, 2, 1].find((count) => short(value - error, count) === short(value + error, count));
  return digits ? `≈${short(value, digits)}` : "…";
}

/** Do `work(values, wish)` for the latest wish about each array, once the wishes stop coming. */
function whenAtRest(work) {
  let [wishes, timer] = [new Map(), 0];
  return (values, wish) => {
    wishes.set(values, wish);
    clearTimeout(timer);
    timer = setTimeout(() => {
      work([...wishes]);
      wishes = new Map();
    }, REST_MS);
  };
}

/** A server that has restarted, or needed the room, makes the arrays again. */
const reviving = (arrays, attempt) =>
  attempt().catch(async (error) => {
    if (!(error instanceof Gone)) throw error;
    for (const revive of new Set(arrays.map(({ source }) => source.revive))) await revive();
    return attempt();
  });

const askExact = whenAtRest(async (wishes) => {
  const body = wishes.map(([{ source, stride, plane }, { pixel }]) => [source.name, pixel * stride + plane]);
  const reply = await reviving(wishes.map(([values]) => values), () => request("exact", { body }).then(async (blob) => JSON.parse(await blob.text()))).catch(() => null);
  reply?.values.forEach((value, i) => {
    const [values, { pixel, redraw }] = wishes[i];
    (values.exact ??= new Map()).set(pixel, value ?? NaN);
    redraw();
  });
});

/** A pixel's value as text. If that is not yet exact, `redraw` is called when it can be. @param {Values} values */
export function readout(values, pixel, redraw) {
  const near = ({ low, step, levels }, index) => low + step * levels[index];
  if (values.shape[2]) return [0, 1, 2].map((channel) => short(Math.round(255 * near(values, 3 * pixel + channel)))).join(", ");
  const parts = values.parts ?? [values];
  const exact = parts.map((part) => (part.error ? part.exact?.get(pixel) : near(part, pixel)));
  if (!exact.includes(undefined)) return short(values.combine ? values.combine(...exact) : exact[0]);
  for (const part of parts) if (part.error) askExact(part, { pixel, redraw });
  return roughly(near(values, pixel), values.error);
}

const sharpening = new Set();

/** Resolves when no picture is waiting for finer levels. */
export const sharpened = () => new Promise((done) => setTimeout(done, REST_MS)).then(() => Promise.all(sharpening));

const askFiner = whenAtRest((wishes) => {
  // Of the planes that a slider passed through, only the last is still on screen.
  for (const [values, { error, redraw }] of wishes.filter(([each, { shown }]) => shown(each))) {
    const get = async () => decode(await request(`array/${values.source.name}?plane=${values.plane}&error=${error}`), values.source);
    const keep = ({ levels, low, step, error: reached }) => {
      if (reached < values.error) Object.assign(Object.defineProperty(values, "levels", { value: levels, configurable: true }), { low, step, error: reached });
      redraw();
    };
    values.asked = error;
    const job = reviving([values], () => persist(get)).then(keep, () => {}).finally(() => sharpening.delete(job));
    sharpening.add(job);
  }
});

/** Fetch finer levels if these could be more than half a colour out, when the colours span `range`.
 * @param {Values} values @param {() => Values} current What is shown in their place by then. */
export function sharpen(values, range, redraw, current) {
  const allowed = range && Math.abs(range[1] - range[0]) / COLOURS / 2;
  if (!allowed || values.error <= 1.001 * allowed) return;
  const parts = values.parts ?? [values];
  const error = 4 ** Math.floor(Math.log2(allowed / parts.length) / 2); // Few sizes, so that browsers can keep them.
  for (const part of parts) if (!part.finest && error < Math.min(part.error, part.asked ?? Infinity)) askFiner(part, { error, redraw, shown: () => current() === values });
}
