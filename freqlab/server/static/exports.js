// A tab's Export button, and the files that it last made.

import { make, one } from "./dom.js";
import { settingsOf } from "./lanes.js";
import * as settings from "./settings.js";
import { address } from "./sheet.js";

/** By tab: what to do with the answer to the export that is under way. */
const waiting = {};

/** @param {Sheet} [sheet] Nothing, if the request failed. */
export const exported = (tab, sheet) => waiting[tab](sheet ?? { error: "The export failed. Try again." });

export function start(root, submit) {
  const button = one("[data-export]", root);
  if (!button) return;
  const label = button.textContent;
  const [list, problem, note] = [".files", ".problem", ".note"].map((selector) => one(selector, button.closest("details")));
  const [input, current] = [one("[data-upload]", root).dataset.upload, () => settingsOf(`${root.dataset.tab.toLowerCase()}/export`)];
  let asked;
  const check = () => {
    if (asked?.[input] !== settings.get(input)) list.replaceChildren();
    note.hidden = !list.children.length || JSON.stringify(asked) === JSON.stringify(current());
  };
  settings.watch(null, check);

  button.onclick = async () => {
    Object.assign(button, { disabled: true, textContent: "Exporting…" });
    for (const element of [list, problem]) element.replaceChildren();
    submit((asked = current()));
    check();
    const { error, data } = await new Promise((resolve) => (waiting[root.dataset.tab] = resolve));
    Object.assign(button, { disabled: false, textContent: label });
    problem.textContent = error ?? "";
    const link = (name) => make("a", { href: address(`export/${data.token}/${encodeURIComponent(name)}`), download: name }, name);
    if (!error) list.append(...data.names.map((name) => make("li", {}, link(name))));
    check();
  };
}
