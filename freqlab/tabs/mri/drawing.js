// Drawing on k-space. Strokes are written as lessons/drawing.py reads them.

import { all, one } from "../../server/static/dom.js";
import { settingsOf, viewers } from "../../server/static/lanes.js";
import * as settings from "../../server/static/settings.js";
import { fetchView } from "../../server/static/sheet.js";

const STROKE = /[de][\d.]+(?=[de.\d]*$)/g;
const FLATTEN = { strokes: 40, characters: 1200 }; // Beyond either, strokes are merged into a picture.
const LONGEST_STROKE = 400; // Characters. A longer drag goes on as another stroke.

const earlier = [];
let flattening = false;

const strokes = () => settings.get("strokes");
const isDrawing = () => !settings.control("tool").disabled && ["draw", "erase"].includes(settings.get("tool"));

export function start() {
  viewers.mri.on.drag = (id, at) => (id === "kspace" && isDrawing() ? beginStroke(at) : null);
  for (const button of all("#brushes [value]:is(button)")) button.onclick = () => settings.set("tool", settings.get("tool") === button.value ? "pan" : button.value);
  one("#undo-stroke").onclick = undo;
  one("#clear-strokes").onclick = () => {
    earlier.push(strokes());
    settings.set("strokes", "");
  };
  document.addEventListener("keydown", (event) => {
    const typing = one("input:is([type=text], [type=number]):focus");
    if (event.key === "z" && (event.ctrlKey || event.metaKey) && !typing && viewers.mri.root.checkVisibility()) undo();
  });
  settings.watch(["tool", "strokes"], showTools);
  settings.watch(["strokes"], flatten);
}

export function showTools() {
  const { disabled } = settings.control("tool");
  for (const button of all("#brushes [value]:is(button)")) Object.assign(button, { disabled, ariaPressed: String(button.value === settings.get("tool")) });
  one("#undo-stroke").disabled = disabled || !(earlier.length || strokes());
  one("#clear-strokes").disabled = disabled || !strokes();
  viewers.mri.root.classList.toggle("drawing", isDrawing());
}

/** A drawing that came in a link has no history, and loses its strokes from last to first. */
function undo() {
  const last = strokes().match(STROKE)?.at(-1) ?? strokes();
  settings.set("strokes", earlier.pop() ?? strokes().slice(0, strokes().length - last.length));
}

function beginStroke(at) {
  earlier.push(strokes());
  const tool = settings.get("tool")[0] + settings.get("brush");
  const written = ({ x, y }) => `.${Math.floor(1000 * x)}.${Math.floor(1000 * y)}`;
  let [last, length] = [at, 0];
  const move = (to) => {
    if (Math.hypot(to.x - last.x, to.y - last.y) * viewers.mri.view.zoom < 0.012) return;
    if (length > LONGEST_STROKE) length = 0;
    const more = (length ? "" : tool + written(last)) + written(to);
    [last, length] = [to, length + more.length];
    settings.set("strokes", strokes() + more);
  };
  length = (tool + written(at)).length;
  settings.set("strokes", strokes() + tool + written(at));
  return { move };
}

/** Keeps the text short however long the drawing goes on. The last stroke may be unfinished. */
async function flatten() {
  const loose = strokes().match(STROKE) ?? [];
  if (flattening || loose.length < 2 || (loose.length <= FLATTEN.strokes && loose.join("").length <= FLATTEN.characters)) return;
  let count = Math.min(loose.length - 1, FLATTEN.strokes);
  while (count > 1 && loose.slice(0, count).join("").length > 2 * FLATTEN.characters) count--;
  const done = strokes().slice(0, -loose.slice(count).join("").length);
  flattening = true;
  const { data } = await fetchView("mri/flattened", { ...settingsOf("mri/flattened"), strokes: done });
  flattening = false;
  if (data?.strokes && strokes().startsWith(done)) settings.set("strokes", data.strokes + strokes().slice(done.length));
}
