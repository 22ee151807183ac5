// Panels side by side that share zoom, pan, cursor and windows. Positions are shares of the image.

import { all, button, clamp, download, freshContext, make, oncePerFrame, short } from "./dom.js";
import { readout, sharpen } from "./exact.js";
import { listen } from "./gestures.js";
import { saveButton } from "./lanes.js";
import { bitmap, drawImage, drawMark, placement, slide, strip } from "./paint.js";
import * as settings from "./settings.js";

const WIPE = "wipe";
const EMPTY = "No picture";
const GRIP = 20; // Pixels to each side of the wipe's divider.
const HELP = "Drag to pan, Ctrl-scroll to zoom. Keys: arrows move the cursor, + and − zoom, Enter picks.";
const wholeView = () => ({ zoom: 1, x: 0.5, y: 0.5, windows: {}, wipe: null });

export class Viewer {
  /** @type {Map<string, Panel>} */
  panels = new Map();
  cells = new Map();
  view = wholeView();
  cursor = null;
  marks = [];
  /** A pixel's width over its height. */
  aspect = 1;
  /** The input's pixels, across and down, in one of a preview's. */
  block = [1, 1];
  /** For a tab to set: pick(id, at), cursor(at), and drag(id, at, event), which takes over by returning {move(at), end()}.
   * @type {{pick?: Function, cursor?: Function, drag?: Function}} */
  on = {};

  constructor(root) {
    this.root = root;
    this.name = root.dataset.viewer;
    this.slots = root.dataset.slots.split(" ").filter(Boolean);
    this.redraw = oncePerFrame(() => this.draw());
    this.sizes = new ResizeObserver(this.redraw);
    this.grid = make("div", { className: "panels" });
    this.wipeRow = make("div", { className: "wipe", hidden: true });
    this.tools = this.makeTools();
    root.append(this.tools, this.wipeRow, this.grid, make("input", { type: "hidden", name: `${this.name}_view` }));
    for (const id of this.slots) this.grid.append(id === "tools" ? this.tools : this.cell(id).figure);
    // A closed fold keeps its size, so opening one has to be heard for itself.
    document.addEventListener("toggle", this.redraw, true);
    this.wipeRow.append(this.cell(WIPE).figure, this.makeWipeControls());
    settings.watch([`${this.name}_view`], () => this.restore(settings.get(`${this.name}_view`)));
  }

  /** Show panels by id. With fixed slots, others stay, and `source` notes which view sent these. */
  show(panels, source, aspect = 1) {
    this.aspect = aspect;
    for (const id of this.slots.length ? [] : [...this.panels.keys()]) if (!(id in panels)) this.panels.delete(id);
    for (const [id, panel] of Object.entries(panels)) {
      const { figure } = this.cell(id);
      if (panel?.values) this.panels.set(id, panel);
      else this.blank(id, panel);
      if (source) figure.dataset.source = source;
      if (!this.slots.length && !figure.isConnected) this.grid.append(figure);
      figure.hidden = !panel;
      figure.classList.remove("stale");
    }
    this.draw(Object.keys(panels));
  }

  withdraw(source) {
    for (const [id, { figure }] of this.cells) if (figure.dataset.source === source) this.blank(id, { caption: "No result" });
    this.redraw();
  }

  /** An empty frame, which may say why it is empty. */
  blank(id, panel) {
    const cell = this.cells.get(id);
    this.panels.delete(id);
    freshContext(cell.canvas);
    cell.title.textContent = panel?.title ?? "";
    cell.canvas.ariaLabel = panel?.title ?? EMPTY;
    cell.reason.textContent = panel?.caption ?? "";
    cell.caption.textContent = cell.value.textContent = "";
    cell.bar.style.visibility = "hidden";
  }

  /** @returns {[number, number]} A panel's height and width as it is drawn. */
  extent({ values: { shape } }) {
    return [shape[0], shape[1] * this.aspect];
  }

  panel(id) {
    return id === WIPE ? this.view.wipe && this.panels.get(this.view.wipe.left) : this.panels.get(id);
  }

  placement(id) {
    const { canvas } = this.cells.get(id);
    return placement(this.extent(this.panel(id)), canvas.clientWidth, canvas.clientHeight, this.view);
  }

  setCursor(at) {
    this.cursor = at;
    this.on.cursor?.(at);
    this.redraw();
  }

  setMarks(marks) {
    this.marks = marks;
    this.redraw();
  }

  pan(across, down) {
    this.change({ x: this.view.x + across, y: this.view.y + down });
  }

  zoomBy(factor, about = { x: this.view.x, y: this.view.y }) {
    const { x, y, zoom } = this.view;
    const next = clamp(zoom * factor, 1, 64);
    this.change({ zoom: next, x: about.x + ((x - about.x) * zoom) / next, y: about.y + ((y - about.y) * zoom) / next });
  }

  reset() {
    this.change(wholeView());
  }

  /** The view goes through its setting, so that a link carries it. */
  change(changes) {
    const text = JSON.stringify({ ...this.view, ...changes }, (_, v) => (typeof v === "number" ? Number(v.toFixed(4)) : v));
    settings.set(`${this.name}_view`, text === JSON.stringify(wholeView()) ? "" : text);
  }

  restore(text) {
    let saved = {};
    try {
      saved = JSON.parse(text || "{}") ?? {};
    } catch {
      // A link that was cut short still opens, with the whole view.
    }
    const zoom = clamp(Number(saved.zoom) || 1, 1, 64);
    const centre = (value) => clamp(Number(value) || 0.5, 0.5 / zoom, 1 - 0.5 / zoom);
    this.view = { zoom, x: centre(saved.x), y: centre(saved.y), windows: { ...saved.windows }, wipe: saved.wipe ?? null };
    this.redraw();
  }

  /** @param {Panel} panel */
  range({ scale }) {
    if (!scale) return null;
    const [from, to] = Array.isArray(this.view.windows[scale.label]) ? this.view.windows[scale.label] : [0, 1];
    return [from, to].map((share) => scale.low + share * (scale.high - scale.low));
  }

  cell(id) {
    if (this.cells.has(id)) return this.cells.get(id);
    const canvas = make("canvas", { className: "picture", tabIndex: 0, role: "img", ariaLabel: EMPTY });
    const parts = Object.fromEntries(["title", "value", "low", "label", "high", "caption", "reason"].map((name) => [name, make("span", { className: name })]));
    const ramp = make("canvas", { className: "ramp", width: 256, height: 1 });
    const bar = make("div", { className: "bar" }, parts.low, ramp, parts.high, parts.label);
    const figure = make("figure", {}, make("figcaption", {}, parts.title), make("div", { className: "frame" }, canvas, parts.value, parts.reason), bar, parts.caption);
    figure.dataset.panel = id;
    listen(this, id, canvas);
    this.sizes.observe(canvas);
    this.cells.set(id, { figure, canvas, ramp, bar, ...parts });
    return this.cells.get(id);
  }

  /** Repaint every panel, or only those named. A change of size brings a full repaint after it. */
  draw(only) {
    const ids = [...this.cells.keys()].filter((id) => id !== WIPE);
    for (const id of this.slots.length ? [] : ids) this.cells.get(id).figure.hidden = !this.panels.has(id);
    const count = all(":scope > :not([hidden])", this.grid).length;
    const first = ids.map((id) => this.panels.get(id)).find(Boolean);
    const [rows, columns] = first ? this.extent(first) : [1, 1];
    this.root.style.setProperty("--count", Math.max(count, 1));
    this.root.style.setProperty("--aspect", clamp(columns / rows, 0.6, 2.5));
    this.root.classList.toggle("zoomed", this.view.zoom > 1);
    this.updateTools();
    // All text is written before any size is read, so that the page is laid out once.
    const shown = [...(only ?? ids), WIPE].filter((id) => this.panel(id));
    for (const id of shown) this.label(id);
    for (const id of shown) if (this.cells.get(id).canvas.checkVisibility()) this.drawCell(id);
  }

  describe(id) {
    if (id !== WIPE) return this.panel(id);
    const right = this.panels.get(this.view.wipe.right) ?? this.panel(id);
    const left = this.panel(id);
    return { ...left, title: `${left.title} | ${right.title}`, caption: "" };
  }

  label(id) {
    const cell = this.cells.get(id);
    const panel = this.describe(id);
    const range = this.range(panel);
    cell.title.textContent = cell.title.title = cell.canvas.ariaLabel = panel.title;
    cell.caption.textContent = panel.caption ?? "";
    cell.figure.dataset.map = panel.scale?.map ?? "";
    cell.bar.style.visibility = range ? "visible" : "hidden";
    if (range) {
      [cell.low.textContent, cell.high.textContent] = range.map((value) => short(value));
      cell.label.textContent = panel.scale.label;
      cell.ramp.getContext("2d").drawImage(strip(panel.scale.map), 0, 0);
    }
    cell.value.textContent = cell.reason.textContent = "";
  }

  drawCell(id) {
    const [cell, panel] = [this.cells.get(id), this.panel(id)];
    const context = freshContext(cell.canvas);
    const place = this.paint(id, context, cell.canvas.clientWidth, cell.canvas.clientHeight);
    const { values } = id === WIPE ? this.wipedAt(place, cell.canvas.clientWidth) : panel;
    const { shape } = values;
    sharpen(panel.values, this.range(panel), this.redraw, () => this.panel(id)?.values);
    if (!this.cursor) return;
    const [y, x] = [Math.floor(this.cursor.y * shape[0]), Math.floor(this.cursor.x * shape[1])];
    drawMark(context, place, { x: x / shape[1], y: y / shape[0], width: 1 / shape[1], height: 1 / shape[0] });
    cell.value.textContent = `(${x * this.block[0]}, ${y * this.block[1]})  ${readout(values, y * shape[1] + x, this.redraw)}`;
  }

  /** What a drag on a panel does, if it does not pan. A zoomed wipe pans, except at its divider. */
  dragging(id, at, event) {
    if (id !== WIPE || event.type !== "pointerdown") return this.on.drag?.(id, at, event);
    const [place, { clientWidth }] = [this.placement(id), this.cells.get(id).canvas];
    const share = ({ x }) => clamp((place.left + x * place.width) / clientWidth, 0, 1);
    if (this.view.zoom > 1 && Math.abs(share(at) - this.view.wipe.at) * clientWidth > GRIP) return null;
    const move = (to) => this.change({ wipe: { ...this.view.wipe, at: share(to) } });
    move(at);
    return { move };
  }

  wipedAt(place, width) {
    const { left, right, at } = this.view.wipe;
    const onRight = this.cursor && place.left + this.cursor.x * place.width > at * width;
    return (onRight && this.panels.get(right)) || this.panels.get(left);
  }

  paint(id, context, width, height) {
    const panel = this.panel(id);
    const place = placement(this.extent(panel), width, height, this.view);
    drawImage(context, bitmap(panel, this.range(panel)), place);
    const right = id === WIPE && this.panels.get(this.view.wipe.right);
    if (right) {
      const edge = this.view.wipe.at * width;
      context.save();
      context.beginPath();
      context.rect(edge, 0, width, height);
      context.clip();
      drawImage(context, bitmap(right, this.range(right)), place);
      context.fillStyle = "#fff";
      context.fillRect(edge, 0, 1.5, height);
      context.restore();
      if (context.canvas.isConnected) drawHandle(context, edge, height / 2);
    }
    for (const mark of this.marks) drawMark(context, place, mark);
    return place;
  }

  save() {
    const inGrid = all(":scope > :not([hidden])", this.grid).map((child) => child.dataset.panel);
    const ids = this.panel(WIPE) ? [WIPE] : inGrid;
    /** @type {any[]} */
    const items = ids.map((id) => this.panel(id) && { panel: this.describe(id), range: this.range(this.panel(id)), extent: this.extent(this.panel(id)), draw: (...box) => this.paint(id, ...box) });
    const columns = Math.min(ids.length, Number(this.root.style.getPropertyValue("--most")));
    if (!items.some(Boolean)) return;
    // The figure names its input: in the tools' cell if there is one, or else at its foot.
    const about = this.root.closest("[data-about]")?.dataset.about.split(" ").flatMap(settings.spoken) ?? [];
    const spare = ids.indexOf(undefined);
    if (spare >= 0) items[spare] = { panel: { title: "FreqLab" }, extent: items.find(Boolean).extent, draw: (context, width) => writeLines(context, about, 0, 30, width) };
    const figure = slide(items, columns);
    (spare < 0 && about.length ? withFoot(figure, about.join(" · ")) : figure).toBlob((blob) => download(blob, `freqlab-${this.name}.png`));
  }

  makeTools() {
    const setWindow = () => {
      const from = Math.min(Number(this.from.value), 0.99);
      this.change({ windows: { ...this.view.windows, [this.scaleChoice.value]: [from, Math.max(Number(this.to.value), from + 0.01)] } });
    };
    const end = (ariaLabel, max) => make("input", { type: "range", min: 0, max, step: 0.01, ariaLabel, title: ariaLabel, oninput: setWindow });
    this.scaleChoice = make("select", { ariaLabel: "Scale to window", onchange: this.redraw });
    this.from = end("Window bottom", 1);
    this.to = end("Window top", 2);
    this.windowTools = make("div", { className: "window" }, make("span", {}, "Window"), this.scaleChoice, make("label", {}, "from", this.from), make("label", {}, "to", this.to));
    this.wipeButton = button("Wipe", "Wipe between two panels", () => this.change({ wipe: this.view.wipe ? null : this.firstWipe() }));
    const buttons = [
      button("−", "Zoom out", () => this.zoomBy(0.5)),
      button("+", "Zoom in", () => this.zoomBy(2)),
      button("Reset", "Reset the view", () => this.reset()),
      this.wipeButton,
      saveButton("Save figure", "Save figure", () => this.save()),
    ];
    return make("div", { className: "tools", title: HELP }, make("div", { className: "buttons" }, ...buttons), this.windowTools, make("p", { className: "note" }, HELP));
  }

  /** Only panels of one size and scale can be wiped, so that one colour bar is true of both. */
  comparable(id) {
    const kind = (panel) => `${panel.scale?.label} ${panel.values.shape}`;
    const order = [...this.cells.keys()].filter((other) => this.panels.has(other));
    return this.panels.has(id) ? order.filter((other) => kind(this.panels.get(other)) === kind(this.panels.get(id))) : [];
  }

  firstWipe() {
    const alike = [...this.cells.keys()].map((id) => this.comparable(id)).find((ids) => ids.length > 1);
    return alike ? { left: alike[0], right: alike.at(-1), at: 0.5 } : null;
  }

  makeWipeControls() {
    const update = () => {
      const [left, alike] = [this.wipeLeft.value, this.comparable(this.wipeLeft.value)];
      const right = alike.includes(this.wipeRight.value) ? this.wipeRight.value : alike.at(-1);
      this.change({ wipe: { left, right, at: Number(this.wipeAt.value) } });
    };
    this.wipeLeft = make("select", { ariaLabel: "Left of the wipe", onchange: update });
    this.wipeRight = make("select", { ariaLabel: "Right of the wipe", onchange: update });
    this.wipeAt = make("input", { type: "range", min: 0, max: 1, step: 0.005, ariaLabel: "Wipe position", oninput: update });
    return make("div", { className: "controls" }, this.wipeLeft, this.wipeAt, this.wipeRight, button("×", "Close the wipe", () => this.change({ wipe: null })));
  }

  updateTools() {
    const labels = [...new Set([...this.panels.values()].flatMap(({ scale }) => scale?.label ?? []))];
    fill(this.scaleChoice, labels.map((label) => [label, label]), this.scaleChoice.value);
    this.windowTools.hidden = !labels.length;
    const window = this.view.windows[this.scaleChoice.value];
    [this.from.value, this.to.value] = Array.isArray(window) ? window : [0, 1];
    const wiping = Boolean(this.panel(WIPE));
    this.wipeRow.hidden = !wiping;
    Object.assign(this.wipeButton, { ariaPressed: String(wiping), hidden: !this.firstWipe() });
    if (!wiping) return;
    const titled = (ids) => ids.map((id) => [id, this.panels.get(id).title]);
    fill(this.wipeLeft, titled([...this.panels.keys()].filter((id) => this.comparable(id).length > 1)), this.view.wipe.left);
    fill(this.wipeRight, titled(this.comparable(this.view.wipe.left)), this.view.wipe.right);
    this.wipeAt.value = this.view.wipe.at;
  }
}

function writeLines(context, lines, left, top, width) {
  Object.assign(context, { fillStyle: "#111", font: "20px system-ui, sans-serif", textAlign: "left" });
  lines.forEach((line, index) => context.fillText(line, left, top + 30 * index, width));
}

function withFoot(figure, text) {
  const canvas = make("canvas", { width: figure.width, height: figure.height + 30 });
  const context = canvas.getContext("2d");
  context.fillStyle = "#fff";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(figure, 0, 0);
  writeLines(context, [text], 20, figure.height + 12, figure.width - 40);
  return canvas;
}

function drawHandle(context, x, y) {
  Object.assign(context, { fillStyle: "#fff", font: "bold 16px system-ui, sans-serif" });
  context.beginPath();
  context.arc(x, y, 13, 0, 2 * Math.PI);
  context.fill();
  context.fillStyle = "#111";
  context.fillText("↔", x - context.measureText("↔").width / 2, y + 5);
}

function fill(select, options, chosen) {
  if (select.dataset.options !== String(options)) select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  select.dataset.options = String(options);
  if (options.some(([value]) => value === chosen)) select.value = chosen;
}
