// The methods side by side: a column of panels for each, and a table of their scores.

import { all, make } from "./dom.js";
import { onData, viewers } from "./lanes.js";

export function start() {
  for (const root of all("[data-scores]")) {
    const tab = root.dataset.scores;
    onData[`${tab}/side_by_side`] = (data) => {
      if (data) viewers[`${tab}_side`].root.style.setProperty("--most", String(Math.max(data.columns, 1)));
      const [head, ...body] = data?.table ?? [];
      const row = (tag, cells) => make("tr", {}, ...cells.map((text) => make(tag, {}, text)));
      root.hidden = !body.length;
      root.replaceChildren(...(body.length ? [make("table", {}, row("th", head), ...body.map((cells) => row("td", cells)))] : []));
    };
  }
}
