// Files from the picker, a drop or the clipboard. An upload becomes one more option of a menu.

import { all, one } from "./dom.js";
import { sendFiles } from "./files.js";
import { report } from "./lanes.js";
import * as settings from "./settings.js";
import { SLOW_MS, Waiting } from "./status.js";

const latest = {};

export async function upload(target, files) {
  if (!files.length) return;
  const menu = settings.control(target);
  const section = one("section", menu.closest("details, .lab"));
  const turn = (latest[target] = new AbortController());
  const waiting = new Waiting(() => turn.abort()).perchOn(section);
  const started = performance.now();
  section.classList.add("uploading");
  const { token, error } = await sendFiles(files, (status) => performance.now() - started > SLOW_MS && waiting.show(status), turn.signal);
  waiting.leave();
  section.classList.remove("uploading");
  if (!token) return report(section, error);
  menu.add(new Option(files.length > 1 ? `${files.length} files` : files[0].name, token));
  if (turn === latest[target]) settings.set(target, token);
}

export function start() {
  for (const input of all(".lab [data-upload]")) {
    const [target, tab] = [input.dataset.upload, input.closest(".lab")];
    input.onchange = () => {
      upload(target, [...input.files]);
      input.value = "";
    };
    settings.watch([target], () => {
      latest[target] = null;
      // What describes one input must not be applied to the next.
      for (const { name } of all(`[data-of=${target}]`)) settings.set(name, settings.defaults.get(name));
    });
    if (input !== one("[data-upload]", tab)) continue;
    tab.ondragover = (event) => event.preventDefault();
    tab.ondrop = (event) => {
      event.preventDefault();
      upload(target, [...event.dataTransfer.files]);
    };
    document.addEventListener("paste", (event) => tab.checkVisibility() && upload(target, [...event.clipboardData.files]));
  }
}
