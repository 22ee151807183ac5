// Turns a panel's numbers into pixels, on screen and in saved figures.

import { clamp, make, short } from "./dom.js";

const maps = Object.fromEntries(
  Object.entries(window.freqlab.maps).map(([name, bytes]) => [name, new Uint32Array(Uint8Array.from(bytes).buffer)]),
);
const NO_DATA = 0xff807040; // A dull teal that no colour map holds.
const bitmaps = new WeakMap();

/** The panel at one pixel per value. `range` is the [low, high] that its colour map spans. */
export function bitmap(panel, range) {
  const key = `${range} ${panel.values.error}`;
  if (bitmaps.get(panel)?.key === key) return bitmaps.get(panel).canvas;
  const { shape, levels, low, step } = panel.values;
  const image = new ImageData(shape[1], shape[0]);
  if (panel.scale) {
    const pixels = new Uint32Array(image.data.buffer);
    const map = maps[panel.scale.map];
    const perUnit = 256 / (range[1] - range[0] || 1e-30);
    const gain = step * perUnit;
    const offset = (low - range[0]) * perUnit;
    for (let i = 0; i < pixels.length; i++) pixels[i] = Number.isNaN(levels[i]) ? NO_DATA : map[clamp(levels[i] * gain + offset, 0, 255) | 0];
  } else {
    for (let i = 0, j = 0; j < image.data.length; j++) {
      image.data[j] = j % 4 === 3 ? 255 : 255 * (low + step * levels[i++]);
    }
  }
  const canvas = make("canvas", { width: shape[1], height: shape[0] });
  canvas.getContext("2d").putImageData(image, 0, 0);
  bitmaps.set(panel, { key, canvas });
  return canvas;
}

/** Where the whole image lies in a box, given the zoom and the point at the box's centre. */
export function placement([rows, columns], width, height, { zoom, x, y }) {
  let fit = Math.min(width / columns, height / rows);
  if (fit > 1 && fit < 1.1) fit = 1; // A barely enlarged image has visibly uneven pixels.
  const size = { width: columns * fit * zoom, height: rows * fit * zoom };
  return { left: Math.floor(width / 2 - x * size.width + 0.01), top: Math.floor(height / 2 - y * size.height + 0.01), ...size };
}

export function drawImage(context, canvas, { left, top, width, height }) {
  // Enlarged pixels stay sharp. A reduced image is averaged, since dropping lines would fake aliasing.
  context.imageSmoothingEnabled = Math.min(width * context.getTransform().a - canvas.width, height * context.getTransform().d - canvas.height) < -0.5;
  context.imageSmoothingQuality = "high";
  context.drawImage(canvas, left, top, width, height);
}

/** Outline a rectangle given in shares of the image, so that it shows on any colour. */
export function drawMark(context, place, { x, y, width = 0, height = 0, colour = "#fff", label = "" }) {
  const [w, h] = [Math.max(width * place.width, 7), Math.max(height * place.height, 7)];
  const left = place.left + (x + width / 2) * place.width - w / 2;
  const top = place.top + (y + height / 2) * place.height - h / 2;
  context.font = "bold 12px system-ui, sans-serif";
  for (const [style, lineWidth] of Object.entries({ "#000": 3.5, [colour]: 1.5 })) {
    Object.assign(context, { strokeStyle: style, fillStyle: style, lineWidth });
    context.strokeRect(left, top, w, h);
    if (label) context[lineWidth > 2 ? "strokeText" : "fillText"](label, left + w + 3, top + 3);
  }
}

const strips = {};

/** A colour map from left to right, 256 × 1. */
export function strip(name) {
  if (!strips[name]) {
    strips[name] = make("canvas", { width: 256, height: 1 });
    strips[name].getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(maps[name].buffer), 256), 0, 0);
  }
  return strips[name];
}

/** A figure for a slide, 1920 pixels wide. Each item is {panel, range, extent, draw(context, width, height)}. */
export function slide(items, columns) {
  const [gap, full] = [20, 1920];
  const cell = Math.min(900, (full - gap) / columns - gap);
  const unit = clamp(cell / 20, 13, 24);
  const shown = items.filter(Boolean);
  const tall = Math.min(cell * Math.max(...shown.map(({ extent }) => extent[0] / extent[1])), 900);
  const pitch = tall + 6 * unit;
  const canvas = make("canvas", { width: full, height: Math.ceil(items.length / columns) * pitch + gap });
  const context = canvas.getContext("2d");
  context.fillStyle = "#fff";
  context.fillRect(0, 0, canvas.width, canvas.height);
  const write = (text, x, y, align, font) => {
    Object.assign(context, { font: `${font}px system-ui, sans-serif`, textAlign: align, fillStyle: "#111" });
    context.fillText(text, x, y, cell);
  };
  items.forEach((item, index) => {
    if (!item) return;
    const { panel, range, draw } = item;
    const margin = (full - columns * (cell + gap) + gap) / 2;
    context.setTransform(1, 0, 0, 1, Math.round(margin + (index % columns) * (cell + gap)), Math.round(gap + Math.floor(index / columns) * pitch + 1.4 * unit));
    write(panel.title, 0, -0.4 * unit, "left", `600 ${unit}`);
    context.save();
    context.beginPath();
    context.rect(0, 0, cell, tall);
    context.clip();
    draw(context, cell, tall);
    context.restore();
    if (panel.scale) {
      context.drawImage(strip(panel.scale.map), 0, tall + 0.25 * unit, cell, 0.5 * unit);
      const labels = [[short(range[0]), 0, "left"], [panel.scale.label, cell / 2, "center"], [short(range[1]), cell, "right"]];
      for (const [text, x, align] of labels) write(text, x, tall + 1.7 * unit, align, 0.8 * unit);
    }
    write(panel.caption ?? "", 0, tall + (panel.scale ? 2.9 : 1.2) * unit, "left", 0.9 * unit);
  });
  return canvas;
}
