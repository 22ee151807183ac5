// Files from the picker, a drop or the clipboard. An upload becomes one more option of a menu.

import { report } from "./lanes.js";
import * as settings from "./settings.js";
import { sendFiles } from "./sheet.js";

// What describes one file must not be applied to the next.
const FILE_OPTIONS = { scan: ["variable", "domain", "stack"], scene: ["wavelengths", "white", "band_axis", "cube_variable"] };

const latest = {};

export async function upload(target, files) {
  if (!files.length) return;
  const menu = settings.control(target);
  const section = menu.closest(".lab").querySelector("section");
  const turn = (latest[target] = {});
  section.classList.add("uploading");
  const sheet = await sendFiles(files);
  section.classList.remove("uploading");
  if (sheet.error) return report(section, sheet.error);
  menu.add(new Option(files.length > 1 ? `${files.length} files` : files[0].name, sheet.data.token));
  if (turn !== latest[target]) return;
  forgetOptions(target);
  settings.set(target, sheet.data.token);
}

function forgetOptions(target) {
  for (const name of FILE_OPTIONS[target] ?? []) settings.set(name, "");
}

export function start() {
  for (const input of document.querySelectorAll(".lab [data-upload]")) {
    const target = input.dataset.upload;
    input.onchange = async () => {
      const files = [...input.files];
      input.value = "";
      await upload(target, files);
    };
    settings.control(target).addEventListener("input", () => {
      latest[target] = null;
      forgetOptions(target);
    });
    if (!(target in FILE_OPTIONS)) continue;
    const tab = input.closest(".lab");
    tab.ondragover = (event) => event.preventDefault();
    tab.ondrop = (event) => {
      event.preventDefault();
      upload(target, [...event.dataTransfer.files]);
    };
    document.addEventListener("paste", (event) => tab.checkVisibility() && upload(target, [...event.clipboardData.files]));
  }
}
