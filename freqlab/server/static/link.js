// The address bar always holds a link to what is on screen: the settings that have been changed.

import { all, button, make, one } from "./dom.js";
import * as settings from "./settings.js";
import * as tries from "./tries.js";

/** Apply the link that the page was opened with, and keep it up to date. */
export function start(tabs) {
  const query = new URLSearchParams(location.search);
  for (const name of settings.defaults.keys()) {
    const value = query.get(name) ?? query.get(settings.control(name).dataset.formerly ?? name);
    if (value !== null) settings.set(name, value);
  }
  // A link never holds an upload. The browser's history does, so that a reload loses nothing.
  const kept = history.state?.freqlab;
  for (const [name, value, label] of kept ?? []) {
    if (label) settings.control(name).add(new Option(label, value));
    settings.set(name, value);
  }
  const lost = (query.get("uploads") ?? "").split(" ").filter((name) => settings.control(name)?.options && !settings.isUpload(name));
  if (lost.length) tellOfLoss(lost, tabs);
  const folds = new Map(all("[data-fold]").map((fold) => [fold, fold.open]));
  for (const fold of folds.keys()) if (query.get("folds")?.split(" ").includes(fold.dataset.fold)) fold.open = !fold.open;

  const link = () => address(tabs.slice(1).find((root) => root.checkVisibility())?.dataset.tab, folds);
  const update = rationed(() => history.replaceState({ ...history.state, freqlab: privateNames().map(keep) }, "", link()));
  settings.watch(null, update);
  document.addEventListener("toggle", update, true);
  for (const root of tabs) new ResizeObserver(update).observe(root);

  tries.start();

  const copy = one("#copy-link");
  copy.onclick = async () => {
    try {
      await navigator.clipboard.writeText(link());
      copy.textContent = "Copied";
      setTimeout(() => (copy.textContent = "Copy link"), 1500);
    } catch {
      prompt("Copy this link:", link());
    }
  };
}

/** Writes at once, for a reload may follow. Safari allows only 100 in ten seconds, so a long burst is written when it pauses. */
function rationed(write) {
  let [recent, due, timer] = [0, false, 0];
  const spend = () => {
    [recent, due] = [recent + 1, false];
    setTimeout(() => recent--, 10_000);
    write();
  };
  return () => {
    clearTimeout(timer);
    if (due) return;
    due = recent < 50;
    if (due) queueMicrotask(spend);
    else timer = setTimeout(spend, 250);
  };
}

/** An upload's token is the key to it, and what describes an upload is untrue of an example. */
const privateNames = () => [...settings.defaults.keys()].filter((name) => [name, settings.control(name).dataset.of ?? name].some(settings.isUpload));

const keep = (name) => [name, settings.get(name), settings.isUpload(name) && settings.control(name).selectedOptions[0].text];

function tellOfLoss(names, tabs) {
  const shown = names.map((name) => `“${settings.control(name).selectedOptions[0].text}”`).join(" and ");
  const dismiss = () => all(".notice").forEach((notice) => notice.remove());
  const text = `This link was made from an upload, which stays private. You are seeing ${shown} in its place.`;
  for (const root of tabs) root.prepend(make("p", { className: "problem notice", role: "status" }, text, button("×", "Dismiss", dismiss)));
  settings.watch(names, dismiss);
}

function address(tab, foldsAtFirst) {
  const url = new URL(location.href);
  const query = new URLSearchParams([...url.searchParams].filter(([name]) => name.startsWith("__")));
  if (tab) query.set("tab", tab);
  const withheld = privateNames();
  for (const [name, value] of settings.defaults) if (settings.get(name) !== value && !withheld.includes(name)) query.set(name, settings.get(name));
  if (withheld.length) query.set("uploads", withheld.filter(settings.isUpload).join(" "));
  const toggled = [...foldsAtFirst].filter(([fold, open]) => fold.open !== open);
  if (toggled.length) query.set("folds", toggled.map(([fold]) => fold.dataset.fold).join(" "));
  url.search = String(query);
  return url.href;
}
