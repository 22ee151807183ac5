// The address bar always holds a link to what is on screen: the settings that have been changed.

import { all, one } from "./dom.js";
import * as settings from "./settings.js";

/** Apply the link that the page was opened with, and keep it up to date. */
export function start(tabs) {
  const query = new URLSearchParams(location.search);
  for (const name of settings.defaults.keys()) {
    const value = query.get(name) ?? query.get(settings.control(name).dataset.formerly);
    if (value !== null) settings.set(name, value);
  }
  const folds = new Map(all("[data-fold]").map((fold) => [fold, fold.open]));
  for (const fold of folds.keys()) if (query.get("folds")?.split(" ").includes(fold.dataset.fold)) fold.open = !fold.open;

  const link = () => address(tabs.slice(1).find((root) => root.checkVisibility())?.dataset.tab, folds);
  let timer;
  const update = () => {
    clearTimeout(timer);
    timer = setTimeout(() => history.replaceState(history.state, "", link()), 250);
  };
  settings.watch(null, update);
  document.addEventListener("toggle", update, true);
  for (const root of tabs) new ResizeObserver(update).observe(root);

  const button = one("#copy-link");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(link());
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = "Copy link"), 1500);
    } catch {
      prompt("Copy this link:", link());
    }
  };
}

function address(tab, foldsAtFirst) {
  const url = new URL(location.href);
  const query = new URLSearchParams([...url.searchParams].filter(([name]) => name.startsWith("__")));
  if (tab) query.set("tab", tab);
  // An upload's token is the key to it, so it never goes in a link.
  for (const [name, value] of settings.defaults) if (settings.get(name) !== value && !settings.isUpload(name)) query.set(name, settings.get(name));
  const toggled = [...foldsAtFirst].filter(([fold, open]) => fold.open !== open);
  if (toggled.length) query.set("folds", toggled.map(([fold]) => fold.dataset.fold).join(" "));
  url.search = String(query);
  return url.href;
}
