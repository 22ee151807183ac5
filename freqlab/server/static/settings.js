// The page's settings live in its named controls.

import { all, one } from "./dom.js";

/** @type {Map<string, string>} */
export const defaults = new Map();
const controls = new Map();
const listeners = [];

export const control = (name) => controls.get(name);

/** @returns {string} */
export function get(name) {
  const element = control(name);
  if (element.type === "checkbox") return String(element.checked);
  return (element.type === "radio" ? one(`.lab [name="${name}"]:checked`) : element).value;
}

export const getAll = (names = [...defaults.keys()]) => Object.fromEntries(names.map((name) => [name, get(name)]));

export const isUpload = (name) => control(name).tagName === "SELECT" && get(name).startsWith("upload-");

/** @param {string} name @param {string} value */
export function set(name, value) {
  const element = control(name);
  if (element.type === "checkbox") element.checked = value === "true";
  else if (element.type === "radio") for (const radio of all(`.lab [name="${name}"]`)) radio.checked ||= radio.value === value;
  else if (!element.options || [...element.options].some((option) => option.value === value)) element.value = value;
  changed(name);
}

/** A control as a person would say it: "Mask: Radial". Nothing, if it has no say at present. */
export function spoken(name) {
  const element = control(name);
  const label = element.closest("label");
  if (element.disabled || !get(name) || label?.hidden) return [];
  if (!label) return element.title;
  return `${element.ariaLabel ?? label.firstElementChild.textContent.trim()}: ${element.selectedOptions?.[0].text ?? element.ariaValueText}`;
}

/** Call `listener` when one of the named settings changes or, with no names, when any does. */
export function watch(names, listener) {
  listeners.push({ names, listener });
}

function changed(name) {
  // Not an <output>, which would take the label's name from the slider.
  const reading = control(name).closest("label")?.querySelector("[data-unit]");
  if (reading) reading.textContent = control(name).ariaValueText = get(name) + reading.dataset.unit;
  for (const { names, listener } of listeners) if (!names || names.includes(name)) listener();
}

export function start() {
  for (const element of all(".lab [name]")) {
    controls.set(element.name, element);
    defaults.set(element.name, get(element.name));
    changed(element.name);
    // Half-typed text is seldom valid, so it counts once it is entered.
    element.addEventListener(element.type === "text" ? "change" : "input", () => changed(element.name));
  }
}
