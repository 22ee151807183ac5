// The MRI tab's own behaviour: slices, drawing on k-space, and the sweep.

import { all, one } from "../../server/static/dom.js";
import { charts, onData, settingsOf, viewers, yieldsTo } from "../../server/static/lanes.js";
import * as settings from "../../server/static/settings.js";
import { fetchView } from "../../server/static/sheet.js";

const ACCELERATIONS = [2, 3, 4, 6, 8, 10, 12, 16];

export function start() {
  yieldsTo["mri/rival"] = "mri/network";
  let undersampled = false;
  const showControls = () => {
    const fixedMask = settings.get("mask") === "blank" || settings.isUpload("mask");
    for (const element of all(".sampling [name]")) element.disabled = undersampled || (element.name === "acceleration" && fixedMask);
    one("#clear-strokes").hidden = !settings.get("strokes");
    viewers.mri.root.classList.toggle("drawing", !undersampled && settings.get("tool") !== "pan");
  };
  settings.watch(["mask", "strokes", "tool"], showControls);
  showControls();

  const slider = settings.control("slice");
  slider.closest("label").hidden = true;
  onData["mri/acquisition"] = (data) => {
    if (!data) return;
    undersampled = data.undersampled;
    showControls();
    slider.closest("label").hidden = data.slices === 1;
    if (Number(slider.max) === data.slices - 1) return;
    slider.max = data.slices - 1;
    settings.set("slice", String(slider.valueAsNumber || Math.floor(data.slices / 2)));
  };
  settings.watch(["acquisition"], () => (slider.max = ""));

  viewers.mri.on.drag = (id, at) => (id === "kspace" && viewers.mri.root.classList.contains("drawing") ? beginStroke(at) : null);
  one("#clear-strokes").onclick = () => settings.set("strokes", "");
  startSweep();
}

/** Strokes are written as lessons/drawing.py reads them. */
function beginStroke(at) {
  let [text, last] = [settings.get("strokes") + settings.get("tool")[0] + settings.get("brush"), null];
  const move = ({ x, y }) => {
    if (last && Math.hypot(x - last.x, y - last.y) * viewers.mri.view.zoom < 0.012) return;
    last = { x, y };
    text += `.${Math.floor(1000 * x)}.${Math.floor(1000 * y)}`;
    settings.set("strokes", text);
  };
  move(at);
  return { move };
}

function startSweep() {
  const [button, progress, status] = ["", "-progress", "-status"].map((part) => one(`#sweep${part}`));
  let running = null;
  const finish = (message) => {
    running = null;
    [button.textContent, status.textContent] = ["Run the sweep", message];
  };
  const plot = (points) => {
    for (const [score, y_label] of [["psnr", "PSNR (dB)"], ["ssim", "SSIM"]]) {
      const x = points.map(({ achieved }) => achieved);
      const series = Object.keys(points[0]?.scores ?? {}).map((label) => ({ label, x, y: points.map(({ scores }) => scores[label][score]), dots: true, record: points[0].records[label] }));
      const chart = { title: `${score.toUpperCase()} on this slice`, x_label: "Achieved acceleration", y_label, x: [1, 17], series };
      charts[`sweep_${score}`].show(points.length ? chart : null);
    }
    progress.value = points.length / ACCELERATIONS.length;
  };
  // Curves for some other acquisition or mask would mislead.
  settings.watch(window.freqlab.views["mri/sweep_point"].filter((name) => name !== "acceleration"), () => {
    plot([]);
    finish("");
  });

  button.onclick = async () => {
    if (running) return finish("Cancelled.");
    const points = (running = []);
    button.textContent = "Cancel";
    plot(points);
    for (const acceleration of ACCELERATIONS) {
      status.textContent = `Reconstructing at ${acceleration}×…`;
      const sheet = await fetchView("mri/sweep_point", { ...settingsOf("mri/sweep_point"), acceleration });
      if (running !== points) return;
      if (sheet.error) return finish(sheet.error);
      points.push(sheet.data);
      plot(points);
    }
    finish("Done.");
  };
}
