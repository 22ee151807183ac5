// The Inside tab's own behaviour: the diagrams, and choosing the pixel whose influences are shown.

import { wire } from "../../server/static/diagram.js";
import { all, one } from "../../server/static/dom.js";
import { onData, viewers } from "../../server/static/lanes.js";
import * as settings from "../../server/static/settings.js";
import { showCard } from "./cards.js";

export function start() {
  for (const diagram of all("[data-tab=Inside] [data-edges]")) wire(diagram);
  explore("mri", "part", "unit", { streams: (id) => ({ delta: "scanned" })[id] ?? id.split(" ")[0] });
  explore("spectral", "branch", "block", { branches: (id) => id, branch_subbands: () => "frequency" });

  for (const [name, prefix] of [["mri_influence", "mri"], ["spectral_influence", "photo"]]) {
    viewers[name].on.pick = (_, at) => {
      for (const axis of "xy") settings.set(`${prefix}_${axis}`, (100 * at[axis]).toFixed(1));
    };
    onData[`inside/${name}`] = (data) => data && viewers[name].setMarks([{ x: data.at[1], y: data.at[0], colour: "#ff5fa2" }]);
  }
}

/** `part` and `unit` name settings. `sources` says, for other viewers, which block a panel is of. */
function explore(problem, part, unit, sources) {
  const [root, nodes] = [one(`[data-network=${problem}_network]`), viewers[`${problem}_nodes`]];
  for (const id of nodes.slots) {
    const { figure, canvas } = nodes.cell(id);
    Object.assign(canvas, { tabIndex: -1, ariaHidden: "true" });
    one(`.stage[data-node=${id}]`, root).prepend(figure);
  }
  nodes.on.pick = (id) => settings.set(part, id);
  onData[`inside/${part}`] = (data) => {
    showCard(one(".card", root), data?.card);
    root.style.setProperty("--aspect", nodes.root.style.getPropertyValue("--aspect"));
  };
  for (const radio of all(`[name=${unit}]`, root)) radio.addEventListener("click", () => settings.get(part) === "network" && settings.set(part, "input"));

  const fitNetwork = () => {
    const name = settings.get(root.dataset.network);
    for (const element of all("[data-in]", root)) element.hidden = !element.dataset.in.split(" ").includes(name);
    if (one(`[name=${unit}]:checked`, root).closest("[data-in][hidden]")) settings.set(unit, settings.defaults.get(unit));
  };
  settings.watch([root.dataset.network], fitNetwork);
  fitNetwork();
  tie(root, { [nodes.name]: (id) => id, [part]: () => settings.get(part), ...sources });
}

/** Pointing at a block or a picture lights the other, and marks the same place in every picture. */
function tie(root, sources) {
  const fold = root.closest("details");
  const pictures = () => Object.entries(sources).flatMap(([name, blockOf]) => [...viewers[name].cells].map(([id, { figure }]) => [figure, blockOf(id)]));
  const light = ({ target }) => {
    const block = target?.closest(".stage")?.dataset.node ?? pictures().find(([figure]) => figure.contains(target))?.[1];
    for (const [figure, own] of pictures()) figure.classList.toggle("lit", own === block);
    for (const stage of all(".stage", root)) stage.classList.toggle("lit", stage.dataset.node === block);
    for (const arrow of all("[data-ends]", root)) arrow.classList.toggle("lit", arrow.dataset.ends.split(" ").includes(block));
  };
  for (const type of ["pointerover", "focusin"]) fold.addEventListener(type, light);
  fold.onpointerleave = () => light({ target: null });

  const tied = Object.keys(sources).map((name) => viewers[name]);
  for (const viewer of tied) viewer.on.cursor = (at) => tied.forEach((other) => other.cursor === at || other.setCursor(at));
}
