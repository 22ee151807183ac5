// Starts the page.

import { Chart } from "./chart.js";
import * as inside from "./inside.js";
import * as lanes from "./lanes.js";
import * as mri from "./mri.js";
import * as settings from "./settings.js";
import * as spectral from "./spectral.js";
import * as uploads from "./uploads.js";
import { Viewer } from "./viewer.js";

const tabs = new Map();
const openedWith = location.search;
let markStarted;
const started = new Promise((resolve) => (markStarted = resolve));

/** Move a tab's markup into Gradio's tab. `submit` sends settings to the listener that exports. */
export async function place(name, element, submit) {
  await started;
  const root = tabs.get(name);
  const [first, linked] = [window.freqlab.tabs[0], new URLSearchParams(openedWith).get("tab")];
  if (name === first) [...document.querySelectorAll("#tabs [role=tab]")].find((tab) => tab.textContent.trim() === linked)?.click();
  element.append(root);
  for (const button of root.querySelectorAll("[data-export]")) {
    const label = button.textContent;
    button.onclick = () => {
      Object.assign(button, { disabled: true, textContent: "Exporting…" });
      submit(settings.getAll());
    };
    document.addEventListener("exported", () => Object.assign(button, { disabled: false, textContent: label }));
  }
}

export function start() {
  for (const root of document.querySelectorAll("[data-tab]")) tabs.set(root.dataset.tab, root);
  const all = (selector) => document.querySelectorAll(`.lab ${selector}`);
  for (const root of all("[data-viewer]")) lanes.viewers[root.dataset.viewer] = new Viewer(root);
  for (const root of all("[data-chart]")) lanes.charts[root.dataset.chart] = new Chart(root);
  for (const button of all("[data-reveals]")) {
    const tray = document.getElementById(button.dataset.reveals);
    button.onclick = () => {
      tray.hidden = !tray.hidden;
      button.ariaExpanded = String(!tray.hidden);
    };
  }
  settings.start();
  for (const part of [mri, spectral, inside, uploads, lanes]) part.start();
  keepLink();
  markStarted();
}

/** The address bar always holds a link to what is on screen. */
function keepLink() {
  const link = () => settings.link([...tabs].find(([, root]) => root.checkVisibility())?.[0] ?? window.freqlab.tabs[0]);
  let timer;
  const update = () => {
    clearTimeout(timer);
    timer = setTimeout(() => history.replaceState(history.state, "", link()), 250);
  };
  settings.watch(null, update);
  document.addEventListener("toggle", update, true);
  for (const root of tabs.values()) new ResizeObserver(update).observe(root);

  const button = document.getElementById("copy-link");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(link());
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = "Copy link"), 1500);
    } catch {
      prompt("Copy this link:", link());
    }
  };
}
