// Small helpers for elements, numbers and downloads.

/** @returns {any} */
export const one = (selector, root = document.body) => root.querySelector(selector);

/** @returns {any[]} */
export const all = (selector, root = document.body) => [...root.querySelectorAll(selector)];

/** Build an element. Strings among the children are always text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag @returns {HTMLElementTagNameMap[Tag]} */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const button = (text, title, onclick) => make("button", { type: "button", title, ariaLabel: title, onclick }, text);

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** A number to a few significant digits, without trailing zeros. */
export function short(value, digits = 3) {
  if (Number.isNaN(value)) return "no data";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e6)) return Number(value.toPrecision(digits)).toExponential();
  return String(Number(value.toPrecision(size >= 10 ** digits ? 6 : digits)));
}

/** Match a canvas to its size on screen, and return a context that draws in CSS pixels. */
export function freshContext(canvas) {
  const ratio = window.devicePixelRatio;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * ratio));
  const context = canvas.getContext("2d");
  if (width === canvas.width && height === canvas.height) context.reset();
  else Object.assign(canvas, { width, height });
  context.scale(ratio, ratio);
  return context;
}

/** Call `draw` at the next frame, however many times this is asked for before then. */
export function oncePerFrame(draw) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      draw();
    });
  };
}

let following = null;

/** Scroll to an element, and stay with it while pictures arrive above it, until the visitor moves. */
export function bringIntoView(element) {
  following?.disconnect();
  const observer = (following = new ResizeObserver(() => element.checkVisibility() && element.scrollIntoView()));
  observer.observe(element.closest(".lab"));
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, () => observer.disconnect(), { once: true, passive: true, capture: true });
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}
