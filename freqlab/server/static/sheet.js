// Asks the server for sheets. A sheet names its arrays by their content, as wire.py describes.

import { sendAgain } from "./files.js";
import { Gone, persist, Refusal, request } from "./network.js";
import { decode, difference } from "./values.js";

const KEPT_BYTES = 300e6;
const TRIES = 3;

/** By name, the least recently used first. Browsers store the examples' arrays too, but never an upload's. */
const kept = new Map();
const arriving = new Map();

/** @typedef {{signal?: AbortSignal, onStatus?: (status: Status) => void, headers?: object, beforeArrays?: () => any}} Options */

/** Rejects only if `signal` aborts it. @param {Options} [options] @returns {Promise<Sheet>} */
export const fetchView = (name, settings, options) => fetchSheet(`view/${name}`, settings, options);

/** @param {Options} options @returns {Promise<Sheet>} */
export async function fetchSheet(path, settings, options = {}) {
  const revive = () => ask(path, settings, {});
  for (let tries = 1; ; tries++) {
    try {
      const text = await ask(path, settings, options);
      await options.beforeArrays?.();
      return await withArrays(text, revive, options);
    } catch (error) {
      options.signal?.throwIfAborted();
      if (!(error instanceof Gone || error instanceof Refusal)) throw error;
      if (error instanceof Refusal || tries === TRIES) return { error: error.message, again: true };
    }
  }
}

/** The sheet's JSON, which comes after any lines of status. @param {string} path @param {object} body @param {Options} options */
async function ask(path, body, { signal, onStatus, headers }) {
  const attempt = async (alive) => {
    const decoder = new TextDecoder();
    let text = "";
    const onChunk = (bytes) => {
      text += decoder.decode(bytes, { stream: true });
      for (let line; (line = /^\{"status".*\n/.exec(text)?.[0]); text = text.slice(line.length)) {
        alive();
        onStatus?.(JSON.parse(line).status);
      }
    };
    try {
      await request(path, { body, headers, signal, onChunk });
      return { text, missing: JSON.parse(text).missing }; // One that was cut short does not parse.
    } catch (error) {
      onStatus?.({ state: "outage" });
      throw error;
    }
  };
  for (const sent = new Set(); ; ) {
    const { text, missing } = await persist(attempt, signal);
    if (!missing || sent.has(missing) || !(await sendAgain(missing, onStatus))) return text;
    sent.add(missing);
  }
}

/** @param {string} text @param {Function} revive @param {Options} options */
async function withArrays(text, revive, { signal, onStatus }) {
  const [arrays, progress] = [new Map(), new Map()];
  JSON.parse(text, (key, value) => (key === "$array" && arrays.set(value, null), value));
  const sum = (part) => [...progress.values()].reduce((total, each) => total + each[part], 0);
  const get = async (name) => {
    const onProgress = (done, total) => {
      progress.set(name, { done, total });
      onStatus?.({ state: "receiving", done: sum("done"), total: sum("total") });
    };
    const array = kept.get(name) ?? (await download(name, onProgress, signal));
    array.source.revive = revive;
    arrays.set(name, array);
    keep(name, array);
  };
  await Promise.all([...arrays.keys()].map(get));
  return JSON.parse(text, (_, value) => (value?.$array ? arrays.get(value.$array) : value?.$difference ? difference(value.$difference[0], value.$difference[1], value.absolute) : value));
}

/** Sheets that name one array share its download, which stops when none of them wants it. */
function download(name, onProgress, signal) {
  signal?.throwIfAborted();
  if (!arriving.has(name)) {
    const [stop, listeners] = [new AbortController(), new Set()];
    const attempt = async () => {
      let done = 0;
      const onChunk = (bytes, total) => ((done += bytes.length), listeners.forEach((tell) => tell(done, total)));
      return decode(await request(`array/${name}`, { signal: stop.signal, onChunk }), { name });
    };
    arriving.set(name, { stop, listeners, array: persist(attempt, stop.signal) });
  }
  const { stop, listeners, array } = arriving.get(name);
  listeners.add(onProgress);
  const aborted = new Promise((_, reject) => signal?.addEventListener("abort", reject));
  return Promise.race([array, aborted]).finally(() => {
    listeners.delete(onProgress);
    if (listeners.size) return;
    arriving.delete(name);
    stop.abort();
  });
}

function keep(name, array) {
  const bytes = (each) => each.bytes ?? each.levels.byteLength;
  kept.delete(name);
  kept.set(name, array);
  let total = [...kept.values()].reduce((sum, each) => sum + bytes(each), 0);
  for (const [oldest, each] of kept) {
    if (total <= KEPT_BYTES) return;
    total -= bytes(each);
    kept.delete(oldest);
  }
}
