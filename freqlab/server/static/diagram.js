// Draws a diagram's arrows between its boxes, wherever the layout has put them.
// data-edges holds "from>to" or "from>to:label", apart by commas, and each box has a data-node.

import { all, one } from "./dom.js";

export function wire(diagram) {
  const svg = element("svg", { class: "wires", "aria-hidden": true });
  const edges = diagram.dataset.edges.split(",").map((edge) => edge.trim().split(/[>:]/));
  diagram.prepend(svg);
  const box = (name) => {
    const [{ left, top, width, height }, origin] = [one(`[data-node="${name}"]`, diagram), diagram].map((each) => each.getBoundingClientRect());
    return { at: [left - origin.left + width / 2, top - origin.top + height / 2], reach: [width / 2 + 2, height / 2 + 2] };
  };
  const observer = new ResizeObserver(() => {
    const down = Number(getComputedStyle(diagram).getPropertyValue("--down"));
    svg.replaceChildren(...edges.map(([from, to, label]) => arrow(box(from), box(to), label, `${from} ${to}`, down)));
  });
  for (const each of [diagram, ...all("[data-node]", diagram)]) observer.observe(each);
}

function arrow(from, to, label, ends, down) {
  const gap = (axis) => Math.abs(to.at[axis] - from.at[axis]) - from.reach[axis] - to.reach[axis];
  // A style may set --down where a diagram flows from top to bottom.
  const axis = gap(down) > 4 ? down : 1 - down;
  const way = Math.sign(to.at[axis] - from.at[axis]);
  const moved = (point, along, aside = 0) => point.map((x, i) => x + (i === axis ? way * along : aside));
  const [start, end] = [moved(from.at, from.reach[axis]), moved(to.at, -to.reach[axis])];
  const bend = Math.min(gap(axis), 40); // A long arrow runs straight, and turns at its end.
  const group = element("g", { "data-ends": ends });
  const turn = start.map((x, i) => (i === axis ? end[i] - way * bend : x));
  group.append(
    element("path", { d: `M${start} L${turn} C${moved(turn, bend * 0.6)} ${moved(end, -bend * 0.8)} ${moved(end, -4)}` }),
    element("polygon", { points: [end, moved(end, -7, 4), moved(end, -7, -4)].join(" ") }),
  );
  if (label) {
    const [x, y] = start.map((each, i) => (each + end[i]) / 2);
    group.append(element("text", axis ? { x: x + 7, y: y + 4 } : { x, y: y - 6, "text-anchor": "middle" }, label));
  }
  return group;
}

function element(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}
