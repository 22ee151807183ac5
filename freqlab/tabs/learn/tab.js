// The Learn tab's own behaviour: what its parts show beyond pictures and charts.

import { wire } from "../../server/static/diagram.js";
import { all, make, one } from "../../server/static/dom.js";
import { explainTerms } from "../../server/static/glossary.js";
import { charts, onData, viewers, yieldsTo } from "../../server/static/lanes.js";
import * as settings from "../../server/static/settings.js";
import { changeTables } from "./changes.js";
import * as navigation from "./navigation.js";
import { Player } from "./player.js";
import * as predictions from "./predictions.js";

export function start() {
  const root = one("[data-tab=Learn]");
  for (const step of all(".step", root)) explainTerms(all(".words", step));
  for (const diagram of all("[data-edges]", root)) wire(diagram);
  for (const menu of all("[data-mirrors]", root)) mirror(menu);

  for (const element of all("[data-player]", root)) {
    const player = new Player(element, viewers[element.dataset.player]);
    onData[`learn/${element.dataset.player}`] = (data) => player.show(data);
    element.closest(".part").addEventListener("answered", () => player.invite());
  }
  const setShares = (names) => (_, at) => {
    for (const [axis, name] of Object.entries(names)) settings.set(name, String(Math.round(100 * at[axis])));
  };
  viewers.fixed.on.pick = setShares({ y: "fixed_row" });
  viewers.selective.on.pick = setShares({ y: "selective_row" });
  viewers.places.on.pick = (id, at) => id === "0" && setShares({ x: "spot_x", y: "spot_y" })(id, at);

  const markChart = (chart, marker) => chart.chart && chart.show({ ...chart.chart, marker, include: [0] });
  const markRate = () => markChart(charts.lesions, Number(settings.get("lesion_acceleration")));
  onData["learn/splits"] = (data) => markChart(charts.splits, data?.marker);
  onData["learn/training"] = (data) => one("#changes").replaceChildren(...changeTables(data?.tables ?? {}));
  onData["learn/lesion_trend"] = markRate;
  settings.watch(["lesion_acceleration"], markRate);
  yieldsTo["learn/lesion_trend"] = "learn/lesions";

  predictions.start(root);
  navigation.start(root);
}

/** A second menu for a setting whose own menu is on another tab. */
function mirror(menu) {
  const name = menu.dataset.mirrors;
  const copy = () => {
    menu.replaceChildren(...[...settings.control(name).options].map(({ text, value }) => make("option", { value }, text)));
    menu.value = settings.get(name);
  };
  menu.onchange = () => settings.set(name, menu.value);
  settings.watch([name], copy);
  copy();
}
