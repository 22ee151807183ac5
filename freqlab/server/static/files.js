// Sends a visitor's files, and holds on to them in case the server loses them.

import { address, check, persist, randomName, Refusal, silence, SILENCE_MS } from "./network.js";

const STORING_BYTES_PER_MS = 20_000; // The server is silent while it puts a large upload away.

/** By token. The same files and secret get the same token again. @type {Map<string, {files: File[], secret: string, sending?: Promise<any>}>} */
const sent = new Map(history.state?.freqlabFiles);

const sizeOf = (files) => files.reduce((sum, file) => sum + file.size, 0);

/** @param {File[]} files @returns {Promise<{token?: string, error?: string}>} */
export async function sendFiles(files, onStatus, signal, secret = randomName()) {
  const { bytes, files: most } = window.freqlab.limits;
  if (files.length > most || sizeOf(files) > bytes) return { error: `An upload may be ${bytes / 1e9} GB and ${most} files at most.` };
  const form = new FormData();
  form.append("secret", secret);
  for (const file of files) form.append("files", file);
  const attempt = (alive) =>
    post(form, sizeOf(files), signal, (status) => (alive(), onStatus?.(status))).catch(async (error) => {
      // To a browser, a file that it cannot read looks like a network that is down.
      await Promise.all(files.map((file) => file.slice(0, 1).arrayBuffer())).catch(() => Promise.reject(new Refusal("That could not be read. Choose files, or zip a folder; if a file has changed, choose it again.")));
      onStatus?.({ state: "outage" });
      throw error;
    });
  const reply = await persist(attempt, signal).catch((error) => ({ error: signal?.aborted ? "" : error.message }));
  if (reply.token && !sent.has(reply.token)) {
    sent.set(reply.token, { files, secret });
    // The tab's history can hold files, so that they outlast a reload too.
    history.replaceState({ ...history.state, freqlabFiles: [...sent].map(([token, each]) => [token, { files: each.files, secret: each.secret }]) }, "");
  }
  return reply;
}

/** Whether the server has that upload once more. */
export async function sendAgain(token, onStatus) {
  const upload = sent.get(token);
  if (!upload) return false;
  upload.sending ??= sendFiles(upload.files, onStatus, undefined, upload.secret).finally(() => (upload.sending = null));
  return (await upload.sending).token === token;
}

/** Not by fetch, which cannot tell a slow upload from one that is stuck. */
function post(form, size, signal, onStatus) {
  const request = new XMLHttpRequest();
  let timer;
  return new Promise((resolve, reject) => {
    const allow = (ms) => {
      clearTimeout(timer);
      timer = setTimeout(() => reject(silence()), ms);
    };
    request.upload.onprogress = ({ loaded, total }) => {
      // The system's buffers swallow the last megabytes at once, however slow the link.
      allow(loaded < total ? 3 * SILENCE_MS : 6 * SILENCE_MS + size / STORING_BYTES_PER_MS);
      onStatus({ state: "sending", done: loaded, total });
    };
    Object.assign(request, { onload: resolve, onerror: reject });
    signal?.throwIfAborted();
    signal?.addEventListener("abort", reject);
    allow(SILENCE_MS);
    request.open("POST", address("upload"));
    request.send(form);
  })
    .then(() => (check(request.status), JSON.parse(request.responseText)))
    .finally(() => (clearTimeout(timer), request.abort()));
}
