// Plays a scan along one row. The server has worked out every value; this shows them token by token.

import { COLOURS } from "../../server/static/chart.js";
import { all, clamp, freshContext, oncePerFrame, one, short } from "../../server/static/dom.js";

const MS_PER_TOKEN = 70;
/** @type {Record<string, [string, string, number]>} Each track's label, colour, and share of the height. */
const TRACKS = {
  u: ["Input u", "#888", 3],
  delta: ["Step Δ", COLOURS[3], 2.6],
  B: ["Write B", COLOURS[4], 1.3],
  h: ["State h", COLOURS[2], 3],
  C: ["Read C", COLOURS[4], 1.3],
  y: ["Output y", COLOURS[1], 3],
};

export class Player {
  data = null;
  token = 0;
  timer = null;
  /** Where the tracks begin on the canvas, and their width. */
  left = 0;
  span = 1;

  /** @param {import("../../server/static/viewer.js").Viewer} viewer Its pictures get a mark at the token. */
  constructor(root, viewer) {
    this.root = root;
    this.viewer = viewer;
    this.canvas = one("canvas", root);
    this.slider = one("input", root);
    this.button = one(".play", root);
    this.redraw = oncePerFrame(() => this.draw());
    new ResizeObserver(this.redraw).observe(this.canvas);
    new IntersectionObserver((entries) => entries.at(-1).isIntersecting || this.pause()).observe(root);
    this.button.onclick = () => (this.timer ? this.pause() : this.play());
    for (const step of all("[data-by]", root)) step.onclick = () => this.seek(this.token + Number(step.dataset.by));
    this.slider.oninput = () => this.seek(this.slider.valueAsNumber);
    this.canvas.onpointerdown = this.canvas.onpointermove = ({ buttons, offsetX }) => {
      if (buttons === 1) this.seek(Math.round(((offsetX - this.left) / this.span) * this.last));
    };
  }

  get last() {
    return this.data ? this.data.tracks.u[0].length - 1 : 0;
  }

  show(data) {
    this.data = data;
    this.slider.max = this.last;
    if (!data) this.pause();
    this.moveTo(data && !this.token && !this.timer ? Math.round(0.55 * this.last) : this.token);
  }

  /** Start from the beginning, unless the visitor has asked for less motion. */
  invite() {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches || !this.data) return;
    this.moveTo(0);
    this.play();
  }

  play() {
    if (this.token === this.last) this.moveTo(0);
    this.timer ??= setInterval(() => (this.token < this.last ? this.moveTo(this.token + 1) : this.pause()), MS_PER_TOKEN);
    this.button.textContent = "Pause";
  }

  pause() {
    clearInterval(this.timer);
    this.timer = null;
    this.button.textContent = "Play";
  }

  seek(token) {
    this.pause();
    this.moveTo(token);
  }

  moveTo(token) {
    this.slider.value = this.token = clamp(token, 0, this.last);
    const [count, { row, rows }] = [this.last + 1, this.data ?? {}];
    const along = { x: 0, y: row / rows, width: (this.token + 1) / count, height: 1 / rows, colour: COLOURS[0] };
    this.viewer.setMarks(this.data ? [along] : []);
    this.write();
    this.redraw();
  }

  /** This token's update of the first state, in numbers. */
  write() {
    const at = (name, token = this.token) => this.data.tracks[name][0][token];
    const values = this.data && {
      h: at("h"),
      keep: Math.exp(at("delta") * this.data.A[0]),
      before: this.token ? at("h", this.token - 1) : this.data.before[0],
      write: at("delta") * at("B"),
      u: at("u"),
    };
    for (const cell of all("[data-shows]", this.root)) cell.textContent = values ? short(values[cell.dataset.shows]) : "";
  }

  draw() {
    const context = freshContext(this.canvas);
    if (!this.data) return;
    const { color: ink, fontSize } = getComputedStyle(this.canvas);
    const [em, { clientWidth, clientHeight }] = [parseFloat(fontSize), this.canvas];
    [this.left, this.span] = [5.2 * em, clientWidth - 10.4 * em];
    const toX = (token) => this.left + (this.span * token) / this.last;
    const unit = clientHeight / Object.values(TRACKS).reduce((sum, [, , share]) => sum + share, 0);
    Object.assign(context, { font: `${em}px system-ui, sans-serif`, textBaseline: "middle", lineJoin: "round" });
    const stroke = (points, strokeStyle, lineWidth, globalAlpha = 1) => {
      Object.assign(context, { strokeStyle, lineWidth, globalAlpha });
      context.beginPath();
      for (const point of points) context.lineTo(...point);
      context.stroke();
      context.globalAlpha = 1;
    };

    let top = 0;
    for (const [name, [label, colour, share]] of Object.entries(TRACKS)) {
      const [lines, height, from] = [this.data.tracks[name], share * unit, top];
      // A fixed scan's state and output are on the input's scale, and are drawn over its ghost.
      const ghost = this.data.A.length === 1 && "hy".includes(name) ? this.data.tracks.u : [];
      const values = [0, ...lines.flat(), ...ghost.flat()];
      const [low, high] = [Math.min(...values), Math.max(...values)];
      const toY = (value) => from + height - 4 - ((value - low) / (high - low || 1)) * (height - 9);
      const points = (line) => line.map((value, token) => [toX(token), toY(value)]);
      stroke([[toX(0), toY(0)], [toX(this.last), toY(0)]], "#8885", 1);
      if (name === "delta" && this.data.behind) {
        stroke([0, ...this.data.behind, 0].map((value, i) => [toX(clamp(i - 1, 0, this.last)), toY(value * high)]), "transparent", 1);
        context.fillStyle = "#8883";
        context.fill();
      }
      for (const line of name === "u" ? lines : ghost) stroke(points(line), "#888", 1, 0.6);
      lines.forEach((line, i) => stroke(points(line).slice(0, this.token + 1), name === "u" ? ink : colour, i ? 1 : 2.2, i ? 0.55 : 1));
      context.fillStyle = name === "u" ? ink : colour;
      context.beginPath();
      context.arc(toX(this.token), toY(lines[0][this.token]), 3.5, 0, 2 * Math.PI);
      context.fill();
      context.fillStyle = ink;
      context.fillText(label, 0, from + height / 2);
      context.fillText(short(lines[0][this.token]), toX(this.last) + 0.6 * em, from + height / 2);
      top += height;
    }
    stroke([[toX(this.token), 0], [toX(this.token), clientHeight]], COLOURS[0], 1);
  }
}
