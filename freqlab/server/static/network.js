// Requests that notice a dead or silent connection, and are tried again until they get through.

import { showOutage } from "./status.js";

export const address = (path) => new URL(`../../${path}`, import.meta.url).href;

export const randomName = () => [...crypto.getRandomValues(new Uint8Array(20))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** A working server says something several times a second. */
export const SILENCE_MS = 10_000;
const [FIRST_WAIT_MS, LONGEST_WAIT_MS] = [500, 5000];
const visitor = randomName();

/** Trying again would not help. */
export class Refusal extends Error {}
/** The server no longer has what was asked for, and can make it again. */
export class Gone extends Error {}
/** Trying again may help. The message says what happened. */
export class Outage extends Error {}

export const silence = () => new Outage("The server has stopped answering.");

export function check(status) {
  if (status === 410) throw new Gone("The server no longer has that.");
  if (status === 429) throw new Outage("The server is too busy.");
  if ([408, 502, 503, 504].includes(status)) throw new Outage(`The server is unavailable (error ${status}).`);
  if (status >= 400) throw new Refusal(`The server could not do that (error ${status}).`);
}

/** One try, with `body` sent as JSON. `onChunk(bytes, length)` sees the reply as it comes.
 * @param {string} path @param {{body?: any, headers?: object, signal?: AbortSignal, onChunk?: Function}} options */
export async function request(path, { body, headers, signal, onChunk } = {}) {
  const watchdog = new AbortController();
  let timer;
  const heard = () => {
    clearTimeout(timer);
    timer = setTimeout(() => watchdog.abort(silence()), SILENCE_MS);
  };
  try {
    heard();
    const response = await fetch(address(path), {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: { ...headers, "X-Visitor": visitor },
      signal: AbortSignal.any([watchdog.signal, ...(signal ? [signal] : [])]),
    });
    check(response.status);
    const [reader, chunks] = [response.body.getReader(), []];
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      heard();
      chunks.push(read.value);
      onChunk?.(read.value, Number(response.headers.get("Content-Length")));
    }
    return new Blob(chunks);
  } finally {
    clearTimeout(timer);
  }
}

/** By request that is failing: why, and how to end its wait. @type {Map<object, {why: string, wake(): void}>} */
const failing = new Map();
const wakeAll = () => failing.forEach(({ wake }) => wake());
addEventListener("online", wakeAll);

function settle(key, recovered) {
  if (!failing.delete(key)) return;
  if (recovered) wakeAll();
  showOutage([...failing.values()].at(-1)?.why, wakeAll, recovered);
}

/** The result of `attempt(alive)`, however many tries that takes. A long attempt calls `alive` once it has got through.
 * @template T @param {(alive: () => void) => Promise<T>} attempt @param {AbortSignal} [signal] @returns {Promise<T>} */
export async function persist(attempt, signal) {
  const key = {};
  try {
    for (let wait = FIRST_WAIT_MS; ; wait = Math.min(2 * wait, LONGEST_WAIT_MS)) {
      try {
        const result = await attempt(() => settle(key, true));
        settle(key, true);
        return result;
      } catch (error) {
        signal?.throwIfAborted();
        if (error instanceof Refusal || error instanceof Gone) throw error;
        const why = error instanceof Outage ? error.message : navigator.onLine ? "The server cannot be reached." : "You are offline.";
        await new Promise((done) => {
          const wake = () => done(null);
          failing.set(key, { why, wake });
          showOutage(why, wakeAll);
          signal?.addEventListener("abort", wake);
          setTimeout(wake, wait * (0.5 + Math.random())); // So that a class does not come back all at once.
        });
      }
    }
  } finally {
    settle(key, false);
  }
}
