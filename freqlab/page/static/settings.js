// The page's settings live in its named controls, and a link holds those that have been changed.

const defaults = new Map();
const listeners = [];

const controls = new Map();

export function control(name) {
  if (!controls.get(name)) controls.set(name, document.querySelector(`.lab [name="${CSS.escape(name)}"]`));
  return controls.get(name);
}

export function get(name) {
  const element = control(name);
  if (element.type === "checkbox") return String(element.checked);
  if (element.type === "radio") return document.querySelector(`.lab [name="${name}"]:checked`).value;
  return element.value;
}

export const getAll = (names = [...defaults.keys()]) => Object.fromEntries(names.map((name) => [name, get(name)]));

export function set(name, value) {
  const element = control(name);
  if (element.type === "checkbox") element.checked = value === "true";
  else if (element.type === "radio") {
    for (const radio of document.getElementsByName(name)) radio.checked ||= radio.value === value;
  } else if (!element.options || [...element.options].some((option) => option.value === value)) element.value = value;
  changed(name);
}

/** Call `listener` when one of the named settings changes or, with no names, when any does. */
export function watch(names, listener) {
  listeners.push({ names, listener });
}

function changed(name) {
  showValue(control(name));
  for (const { names, listener } of listeners) if (!names || names.includes(name)) listener();
}

function showValue(element) {
  const output = element.closest("label")?.querySelector("output");
  if (output) output.value = element.value + output.dataset.unit;
}

const folds = () => [...document.querySelectorAll(".lab [data-fold]")];
const foldsOpenAtFirst = new Set();

/** Note the defaults, then apply the link that the page was opened with. */
export function start() {
  for (const element of document.querySelectorAll(".lab [name]")) {
    defaults.set(element.name, get(element.name));
    showValue(element);
    // Half-typed text is seldom valid, so it counts once it is entered.
    element.addEventListener(element.type === "text" ? "change" : "input", () => changed(element.name));
  }
  const query = new URLSearchParams(location.search);
  for (const [name, value] of query) if (defaults.has(name)) set(name, value);
  const toggled = query.get("folds")?.split(" ") ?? [];
  for (const fold of folds()) {
    if (fold.open) foldsOpenAtFirst.add(fold);
    if (toggled.includes(fold.dataset.fold)) fold.open = !fold.open;
  }
}

export function link(tab) {
  const url = new URL(location.href);
  const query = new URLSearchParams([...url.searchParams].filter(([name]) => name.startsWith("__")));
  if (tab !== window.freqlab.tabs[0]) query.set("tab", tab);
  for (const [name, value] of Object.entries(getAll())) {
    // An upload's token is the key to it, so it never goes in a link.
    if (value !== defaults.get(name) && !value.startsWith("upload-")) query.set(name, value);
  }
  const toggled = folds().filter((fold) => fold.open !== foldsOpenAtFirst.has(fold));
  if (toggled.length) query.set("folds", toggled.map((fold) => fold.dataset.fold).join(" "));
  url.search = query;
  return url.href;
}
