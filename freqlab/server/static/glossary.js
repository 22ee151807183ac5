// Marks the first use of each of the glossary's terms, and shows its meaning on pointing or focus.

import { all, clamp, make } from "./dom.js";

const UNMARKED = "a, button, label, legend, h2, code, pre, dl, table, .diagram, [data-text], [data-viewer]";
const tip = make("div", { className: "lab tip", hidden: true, ariaHidden: "true" });

/** `passages` are read in order, as one text. */
export function explainTerms(passages) {
  const texts = passages.flatMap(textsIn);
  for (const entry of all("#glossary dt")) {
    const pattern = new RegExp(`(?<![\\w-])(${entry.dataset.forms})(?![\\w-])`, "i");
    const index = texts.findIndex(({ data }) => pattern.test(data));
    if (index < 0) continue;
    const found = pattern.exec(texts[index].data);
    const word = texts[index].splitText(found.index);
    texts.splice(index + 1, 0, word.splitText(found[0].length));
    word.replaceWith(term(found[0], entry.nextElementSibling));
  }
}

function textsIn(node) {
  if (node instanceof Text) return [node];
  return node.matches?.(UNMARKED) ? [] : [...node.childNodes].flatMap(textsIn);
}

function term(word, meaning) {
  const element = make("dfn", { tabIndex: 0 }, word);
  element.setAttribute("aria-describedby", meaning.id);
  element.onpointerenter = element.onfocus = () => {
    document.body.append(Object.assign(tip, { textContent: meaning.textContent, hidden: false }));
    tip.style.fontSize = getComputedStyle(element).fontSize;
    const { left, top, bottom } = element.getBoundingClientRect();
    const fitsBelow = bottom + tip.offsetHeight + 8 < innerHeight;
    tip.style.left = `${clamp(left, 8, innerWidth - tip.offsetWidth - 8)}px`;
    tip.style.top = `${fitsBelow ? bottom + 6 : top - tip.offsetHeight - 6}px`;
  };
  element.onpointerleave = (event) => event.pointerType === "mouse" && hide();
  element.onblur = hide;
  return element;
}

const hide = () => (tip.hidden = true);
addEventListener("keydown", ({ key }) => key === "Escape" && hide());
addEventListener("wheel", hide, { passive: true });
addEventListener("touchmove", hide, { passive: true });
