// The MRI tab's own behaviour: slices, coils and the sweep.

import { all, one } from "../../server/static/dom.js";
import { charts, isCurrent, onData, settingsOf, viewers, yieldsTo } from "../../server/static/lanes.js";
import * as settings from "../../server/static/settings.js";
import { fetchView } from "../../server/static/sheet.js";
import * as drawing from "./drawing.js";

const ACCELERATIONS = [2, 3, 4, 6, 8, 10, 12, 16];

export function start() {
  yieldsTo["mri/rival"] = "mri/network";
  let input = { slices: 1, coils: 1, own_coils: false, undersampled: false, unusable: null };
  const [slice, firstCoil, rival] = ["slice", "first_coil", "rival"].map(settings.control);
  const showControls = () => {
    const fixed = { acceleration: settings.get("mask") === "blank" || settings.isUpload("mask"), coils: input.own_coils };
    for (const element of all(".sampling [name]")) element.disabled = input.undersampled || Boolean(fixed[element.name]);
    for (const option of rival.options) option.disabled = input.unusable?.includes(option.value) ?? true;
    rival.closest("label").hidden = [...rival.options].every(({ disabled, selected }) => disabled || selected);
    slice.closest("label").hidden = input.slices === 1;
    firstCoil.closest("label").hidden = input.coils <= Number(firstCoil.step);
    one("#coils").hidden = input.coils === 1;
    drawing.showTools();
  };
  settings.watch(["mask", "rival"], showControls);
  showControls();
  for (const { value, selected } of rival.options) if (!selected) viewers.mri.show({ [value]: null, [`${value}-error`]: null });

  let justChosen = false; // A file opens at its middle slice, but after a reload it stays where it was.
  settings.watch(["acquisition"], () => ([slice.max, justChosen] = ["", true]));
  onData["mri/acquisition"] = (data) => {
    if (!isCurrent("mri/acquisition")) return;
    input = data;
    if (data.own_coils || data.undersampled) settings.set("coils", "1");
    showControls();
    firstCoil.max = data.coils;
    settings.set("first_coil", firstCoil.value);
    if (Number(slice.max) === data.slices - 1) return;
    slice.max = data.slices - 1;
    settings.set("slice", justChosen ? String(slice.valueAsNumber || Math.floor(data.slices / 2)) : slice.value);
    justChosen = false;
  };

  drawing.start();
  startSweep();
}

function startSweep() {
  const [button, progress, status] = ["", "-progress", "-status"].map((part) => one(`#sweep${part}`));
  let [running, stop] = [null, new AbortController()];
  const finish = (message) => {
    stop.abort();
    [running, stop] = [null, new AbortController()];
    [button.textContent, status.textContent] = ["Run the sweep", message];
  };
  const plot = (points) => {
    for (const [score, y_label] of [["psnr", "PSNR (dB)"], ["ssim", "SSIM"]]) {
      const x = points.map(({ achieved }) => achieved);
      const methods = Object.assign({}, ...points.map((point) => point.methods));
      const series = Object.keys(methods).map((label) => ({ label, x, y: points.map((point) => point.methods[label]?.[score] ?? null), dots: true, record: methods[label].record }));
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
      const sheet = await fetchView("mri/sweep_point", { ...settingsOf("mri/sweep_point"), acceleration }, { signal: stop.signal }).catch(() => null);
      if (running !== points) return;
      if (sheet.error) return finish(sheet.error);
      points.push(sheet.data);
      plot(points);
    }
    finish("Done.");
  };
}
