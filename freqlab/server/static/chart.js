// Line and bar charts with a hover read-out, that save as a figure or as CSV.

import { download, freshContext, make, oncePerFrame, short } from "./dom.js";
import { roughly } from "./exact.js";
import { saveButton } from "./lanes.js";

// Okabe and Ito's colours, which colour-blind readers can tell apart.
export const COLOURS = ["#e69f00", "#009e73", "#2b8fd6", "#d55e00", "#cc79a7", "#56b4e9", "#b3a800", "#888888"];

const MARGIN = { left: 58, right: 14, bottom: 38 };

export class Chart {
  /** What the CSV holds. A tab may set this, where the lines on screen are only a preview.
   * @type {() => Promise<Plot>} */
  table = async () => this.chart;

  constructor(root) {
    this.root = root;
    this.canvas = make("canvas", { role: "img" });
    this.redraw = oncePerFrame(() => this.draw());
    const buttons = [saveButton("Save figure", "Save figure", () => this.saveFigure()), saveButton("CSV", "Save as CSV", () => this.saveTable())];
    root.append(this.canvas, make("div", { className: "buttons" }, ...buttons));
    this.canvas.onpointermove = (event) => this.hover(event.offsetX);
    this.canvas.onpointerleave = () => this.hover(null);
    new ResizeObserver(this.redraw).observe(root);
    this.show(null);
  }

  /** @param {Plot} chart */
  show(chart) {
    this.chart = chart;
    this.root.hidden = !chart;
    if (chart) this.canvas.ariaLabel = `${chart.title}: ${chart.series.map(({ label }) => label).join("; ")}`;
    this.draw();
  }

  hover(x) {
    this.pointer = x;
    this.redraw();
  }

  draw() {
    if (!this.chart || !this.canvas.clientWidth) return;
    const { clientWidth, clientHeight } = this.canvas;
    const [context, { color, fontSize }] = [freshContext(this.canvas), getComputedStyle(this.canvas)];
    const zoom = parseFloat(fontSize) / 12; // Larger type enlarges the whole drawing.
    context.scale(zoom, zoom);
    this.paint(context, clientWidth / zoom, clientHeight / zoom, color, this.pointer && this.pointer / zoom);
  }

  paint(context, width, height, ink, pointer) {
    const { title, x_label, y_label, log, marker, series } = this.chart;
    const lift = (y) => (log ? Math.log10(y) : y);
    const extent = (s) => s.y.flatMap((y, i) => (y === null ? [] : [y - (s.spread?.[i] ?? 0), y + (s.spread?.[i] ?? 0)]));
    const names = series[0]?.bars;
    const ys = [...(names ? [0] : []), ...series.flatMap(extent), ...series.flatMap((s) => s.high ?? []), ...series.flatMap((s) => s.low ?? []), ...(this.chart.include ?? [])].map(lift).filter(Number.isFinite);
    const xs = names ? [-0.5, names.length - 0.5] : this.chart.x ?? series.flatMap(({ x }) => x);
    const [x0, x1] = [Math.min(...xs), Math.max(...xs)];
    const yTicks = ticks(Math.min(...ys), Math.max(...ys), log ? 1 : 0);
    const toX = (x) => MARGIN.left + ((x - x0) / (x1 - x0 || 1)) * (width - MARGIN.left - MARGIN.right);
    const write = (text, x, y, textAlign, font = "12px", room = width) => {
      Object.assign(context, { font: `${font} system-ui, sans-serif`, textAlign, fillStyle: ink });
      context.fillText(text, x, y, room);
    };
    const stroke = (points, strokeStyle, lineWidth, dashed) => {
      Object.assign(context, { strokeStyle, lineWidth, lineJoin: "round" });
      context.setLineDash(dashed ? [5, 4] : []);
      context.beginPath();
      for (const point of points) context.lineTo(...point);
      context.stroke();
    };
    const colour = (s, index) => (s.colour === "ink" ? ink : COLOURS[(s.colour ?? index) % COLOURS.length]);
    const nearest = ({ x }) => x.reduce((best, each, i) => (Math.abs(toX(each) - pointer) < Math.abs(toX(x[best]) - pointer) ? i : best), 0);
    const hovering = pointer != null && series.length > 0;

    write(title, 0, 15, "left", "600 13px");
    let [left, top] = [0, 36];
    series.forEach((s, index) => {
      if (s.unlisted) return;
      context.font = "12px system-ui, sans-serif";
      const room = context.measureText(s.label).width + 72; // With space for the hover value.
      if (left && left + room > width) [left, top] = [0, top + 16];
      stroke([[left, top - 4], [left + 18, top - 4]], colour(s, index), names ? 9 : 2, s.dashed);
      const value = hovering ? s.y[nearest(s)] : null;
      write(value === null ? s.label : `${s.label}  ${roughly(value, s.error)}`, left + 23, top, "left");
      left += room;
    });
    top += left ? 14 : -6;
    const bottom = height - MARGIN.bottom - (names?.[0].includes("\n") ? 14 : 0);
    const toY = (y) => bottom - ((y - yTicks[0]) / (yTicks.at(-1) - yTicks[0])) * (bottom - top);

    for (const tick of yTicks) {
      stroke([[MARGIN.left, toY(tick)], [width - MARGIN.right, toY(tick)]], "#8884", 1);
      write(short(log ? 10 ** tick : tick), MARGIN.left - 6, toY(tick) + 4, "right");
    }
    names?.forEach((name, x) => name.split("\n").forEach((text, row) => write(text, toX(x), bottom + 16 + 14 * row, "center", row ? "10.5px" : "12px")));
    for (const tick of names ? [] : ticks(x0, x1, 0, width < 500 ? 4 : 8)) if (tick >= x0 && tick <= x1) write(short(tick), toX(tick), bottom + 16, "center");
    const hoverX = hovering && !names ? series[0].x[nearest(series[0])] : null;
    write(hoverX !== null ? `${x_label}: ${short(hoverX)}` : x_label, (MARGIN.left + width) / 2, height - 5, "center");
    context.save();
    context.rotate(-Math.PI / 2);
    write(y_label, -(top + bottom) / 2, 11, "center", "12px", bottom - top + 24);
    context.restore();
    for (const x of [marker, hoverX]) if (x != null) stroke([[toX(x), top], [toX(x), bottom]], "#8888", 1);

    series.forEach((s, index) => {
      const points = (side) => s.x.map((x, i) => [toX(x), toY(lift((s.y[i] ?? NaN) + side * (s.spread?.[i] ?? 0)))]).filter(([, y]) => Number.isFinite(y));
      context.fillStyle = colour(s, index);
      if (names) {
        const thickness = Math.min(48, (0.8 * (toX(1) - toX(0))) / series.length);
        const shifted = (side) => points(side).map(([x, y]) => [x + (index - (series.length - 1) / 2) * thickness, y]);
        for (const [x, y] of shifted(0)) context.fillRect(x - thickness / 2 + 1, y, thickness - 2, toY(0) - y);
        if (s.spread) shifted(1).forEach((end, i) => stroke([end, shifted(-1)[i]], ink, 1.5));
        return;
      }
      const edge = (ys) => ys.map((y, i) => [toX(s.x[i]), toY(lift(y))]);
      // An interval takes the shading, and leaves a spread to whiskers.
      if (s.low && s.spread) points(1).forEach((end, i) => stroke([end, points(-1)[i]], colour(s, index), 1));
      if (s.low || s.spread) {
        context.globalAlpha = s.low ? 0.14 : 0.18;
        stroke(s.low ? [...edge(s.high), ...edge(s.low).reverse()] : [...points(1), ...points(-1).reverse()], "transparent", 1);
        context.fill();
        context.globalAlpha = 1;
      }
      stroke(points(0), colour(s, index), s.faint ? 1 : 2, s.dashed);
      for (const [x, y] of s.dots ? points(0) : []) context.fillRect(x - 3, y - 3, 6, 6);
    });
  }

  saveFigure() {
    if (!this.chart) return;
    const canvas = make("canvas", { width: 1920, height: 1080 });
    const context = canvas.getContext("2d");
    context.fillStyle = "#fff";
    context.fillRect(0, 0, 1920, 1080);
    context.setTransform(2.4, 0, 0, 2.4, 36, 30);
    this.paint(context, 770, 425, "#111", null);
    canvas.toBlob((blob) => download(blob, `freqlab-${this.root.dataset.chart}.png`));
  }

  async saveTable() {
    const { x_label, y_label, series } = (this.chart && (await this.table())) ?? {};
    if (!series) return;
    const facts = [...new Set(series.flatMap(({ record }) => Object.keys(record ?? {})))];
    const ends = series.some(({ low }) => low) ? ["low", "high"] : [];
    const header = ["series", x_label, y_label, "standard deviation", ...ends, ...facts];
    const rows = series.flatMap((s) => s.x.map((x, i) => [s.label, s.bars?.[i].replace("\n", ", ") ?? x, s.y[i], s.spread?.[i], ...ends.map((end) => s[end]?.[i]), ...facts.map((name) => s.record?.[name])]));
    // The apostrophe keeps a spreadsheet from running text as a formula.
    const field = (value) => (typeof value === "string" ? `"${value.replace(/^[=+@-]/, "'$&").replaceAll('"', '""')}"` : (value ?? ""));
    const text = [header, ...rows].map((row) => row.map(field).join(",") + "\r\n").join("");
    download(new Blob(["\ufeff", text], { type: "text/csv" }), `freqlab-${this.root.dataset.chart}.csv`);
  }
}

/** Round numbers, at least `least` apart, that enclose low and high. */
function ticks(low, high, least, count = 6) {
  if (!Number.isFinite(high - low)) return [0, 1];
  const rough = (high - low || Math.abs(high) || 1) / count;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(least, decade * [1, 2, 5, 10].find((multiple) => multiple * decade >= rough));
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(2, Math.ceil(high / step) - first + 1) }, (_, i) => (first + i) * step);
}
