// Mouse, touch and keyboard on one panel of a viewer.

import { clamp } from "./dom.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CLICK_SLACK = 4; // Pixels that a click may wander before it is a drag.

/** @param {import("./viewer.js").Viewer} viewer */
export function listen(viewer, id, canvas) {
  const point = (event) => {
    const box = canvas.getBoundingClientRect();
    const place = viewer.placement(id);
    return { x: (event.clientX - box.left - place.left) / place.width, y: (event.clientY - box.top - place.top) / place.height };
  };
  const inside = ({ x, y }) => x >= 0 && x < 1 && y >= 0 && y < 1;
  const nearest = ({ x, y }) => ({ x: clamp(x, 0, 0.99999), y: clamp(y, 0, 0.99999) });
  let drag = null;

  canvas.onpointerdown = (event) => {
    if (event.button !== 0 || !viewer.panel(id)) return;
    canvas.setPointerCapture(event.pointerId);
    const from = point(event);
    drag = { from, start: [event.clientX, event.clientY], tool: viewer.dragging(id, nearest(from), event) };
    viewer.setCursor(inside(from) ? from : null);
  };
  canvas.onpointermove = (event) => {
    if (!viewer.panel(id)) return;
    const at = point(event);
    if (drag) drag.moved ||= Math.hypot(event.clientX - drag.start[0], event.clientY - drag.start[1]) > CLICK_SLACK;
    if (drag?.tool) drag.tool.move(nearest(at));
    else if (drag?.moved) return viewer.pan(drag.from.x - at.x, drag.from.y - at.y);
    viewer.setCursor(inside(at) ? at : null);
  };
  canvas.onpointerup = () => {
    if (drag?.tool) drag.tool.end?.();
    else if (drag && !drag.moved && inside(drag.from)) viewer.on.pick?.(id, drag.from);
    drag = null;
  };
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerleave = (event) => event.pointerType === "mouse" && viewer.setCursor(null);
  canvas.onblur = () => viewer.setCursor(null);

  // A plain wheel scrolls the page. Trackpads send a pinch as a wheel with Ctrl.
  const wheel = (event) => {
    if (!(event.ctrlKey || event.metaKey) || !viewer.panel(id)) return;
    event.preventDefault();
    viewer.zoomBy(Math.exp(-clamp(event.deltaY, -40, 40) / 100), point(event));
  };
  canvas.addEventListener("wheel", wheel, { passive: false });

  canvas.onkeydown = (event) => {
    if (!viewer.panel(id) || event.ctrlKey || event.metaKey || event.altKey) return;
    const at = viewer.cursor ?? { x: viewer.view.x, y: viewer.view.y };
    if (event.key in ARROWS) {
      const [rows, columns] = viewer.panel(id).values.shape;
      const [across, down] = ARROWS[event.key].map((step) => step * (event.shiftKey ? 10 : 1));
      viewer.setCursor(nearest({ x: at.x + across / columns, y: at.y + down / rows }));
      viewer.pan(viewer.cursor.x - viewer.view.x, viewer.cursor.y - viewer.view.y);
    } else if (event.key === "+" || event.key === "=") viewer.zoomBy(2, at);
    else if (event.key === "-") viewer.zoomBy(0.5, at);
    else if (event.key === "0") viewer.reset();
    else if (event.key === "Enter") {
      const tool = viewer.dragging(id, at, event);
      if (tool) tool.end?.();
      else viewer.on.pick?.(id, at);
    } else return;
    event.preventDefault();
  };
}
