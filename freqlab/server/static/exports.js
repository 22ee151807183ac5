// A tab's export buttons, and the files that each last made.

import { all, make, one } from "./dom.js";
import { settingsOf } from "./lanes.js";
import { address, check, persist, randomName, SILENCE_MS } from "./network.js";
import * as settings from "./settings.js";
import { fetchSheet } from "./sheet.js";
import { Waiting } from "./status.js";

export function start(root) {
  for (const button of all("[data-export]", root)) connect(button, root);
}

function connect(button, root) {
  const view = `${root.dataset.tab.toLowerCase()}/${button.dataset.export}`;
  const [list, problem, note] = [".files", ".problem", ".note"].map((selector) => one(selector, button.closest(".export")));
  const input = one("[data-upload]", root).dataset.upload;
  let [asked, job] = [null, null];

  const tidy = () => {
    if (asked?.[input] !== settings.get(input)) list.replaceChildren();
    note.hidden = !list.children.length || JSON.stringify(asked) === JSON.stringify(settingsOf(view));
  };
  settings.watch(null, tidy);

  // The server carries on for a while without us, in case the network has only dropped.
  const cancel = () => {
    if (job) navigator.sendBeacon(address(`cancel/${job.name}`));
    job?.stop.abort();
  };
  addEventListener("pagehide", cancel);
  const waiting = new Waiting(cancel);
  button.after(waiting.root);

  const link = (token, name) => {
    const href = address(`export/${token}/${encodeURIComponent(name)}`);
    const onclick = async (event) => {
      event.preventDefault();
      if (await isKept(href)) make("a", { href, download: name }).click();
      else run(asked, "Those files had expired, so they were made again.");
    };
    return make("li", {}, make("a", { href, download: name, onclick }, name));
  };

  async function run(chosen, remark = "") {
    [asked, job, button.disabled] = [chosen, { name: randomName(), stop: new AbortController() }, true];
    for (const element of [list, problem]) element.replaceChildren();
    tidy();
    waiting.show({ state: "working" });
    try {
      const options = { signal: job.stop.signal, onStatus: (status) => waiting.show(status), headers: await quotaHeaders() };
      const { error, data } = await fetchSheet(`job/${job.name}/${view}`, asked, options);
      problem.textContent = error ?? remark;
      if (!error) list.append(...data.names.map((name) => link(data.token, name)));
    } catch {
      problem.textContent = job.stop.signal.aborted ? "The export was cancelled." : "The export failed. Try again.";
    }
    [job, button.disabled] = [null, false];
    waiting.show();
    tidy();
  }
  button.onclick = () => run(settingsOf(view));
}

const isKept = (href) =>
  persist(async () => {
    const { status } = await fetch(href, { method: "HEAD", signal: AbortSignal.timeout(SILENCE_MS) });
    if (status > 500) check(status);
    return status !== 404;
  });

/** Inside a Space, the page round it says whose GPU quota to spend. Gradio's own requests ask the same way. */
const quotaHeaders = () =>
  new Promise((resolve) => {
    if (!window.supports_zerogpu_headers || parent === window) return resolve({});
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => resolve(data);
    setTimeout(() => resolve({}), 2000);
    parent.postMessage("zerogpu-headers", "https://huggingface.co", [port2]);
  });
