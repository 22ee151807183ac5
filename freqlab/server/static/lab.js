// Starts the page.

import * as bench from "./bench.js";
import { Chart } from "./chart.js";
import { all, one } from "./dom.js";
import * as exports from "./exports.js";
import * as lanes from "./lanes.js";
import * as link from "./link.js";
import * as settings from "./settings.js";
import * as uploads from "./uploads.js";
import { Viewer } from "./viewer.js";

const linkedTab = new URLSearchParams(location.search).get("tab");
let markStarted;
const started = new Promise((resolve) => (markStarted = resolve));

/** Move a tab's markup into Gradio's tab. */
export async function place(name, element) {
  const roots = await started;
  const root = roots.find(({ dataset }) => dataset.tab === name);
  if (root === roots[0]) all("#tabs [role=tab]").find((tab) => tab.textContent.trim() === linkedTab)?.click();
  element.append(root);
  exports.start(root);
}

/** @param {{start(): void}[]} scripts The tabs' own. */
export function start(scripts) {
  const roots = all(".lab[data-tab]");
  for (const root of all("[data-viewer]")) lanes.viewers[root.dataset.viewer] = new Viewer(root);
  for (const root of all("[data-chart]")) lanes.charts[root.dataset.chart] = new Chart(root);
  for (const button of all("[data-reveals]")) {
    const tray = one(`#${button.dataset.reveals}`);
    button.onclick = () => {
      tray.hidden = !tray.hidden;
      button.ariaExpanded = String(!tray.hidden);
    };
  }
  settings.start();
  link.start(roots);
  for (const part of [...scripts, bench, uploads, lanes]) part.start();
  markStarted(roots);
}
