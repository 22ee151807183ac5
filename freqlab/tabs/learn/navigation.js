// Where the reader is in the story, which the link follows; and presenting, one part to a screen.

import { all, bringIntoView, clamp, one } from "../../server/static/dom.js";
import * as settings from "../../server/static/settings.js";

const TURNS = { ArrowRight: 1, PageDown: 1, ArrowLeft: -1, PageUp: -1 };

export function start(root) {
  const parts = all("[data-step]", root);
  const current = () => parts.find(({ dataset }) => dataset.step.startsWith(settings.get("step"))) ?? parts[0];
  const presenting = () => Boolean(settings.get("present"));
  let byScrolling = false;

  const show = () => {
    const part = current();
    root.classList.toggle("presenting", presenting());
    for (const each of parts) each.classList.toggle("current", each === part);
    for (const link of all(".steps a", root)) link.ariaCurrent = part.dataset.step.startsWith(link.dataset.to) ? "step" : null;
    one("#present").textContent = presenting() ? "Stop presenting" : "Present";
    cover();
    if (presenting()) root.scrollTop = 0;
    else if (!byScrolling && settings.get("step")) bringIntoView(part);
  };
  // The rest of the page lies beneath the slide, where the keyboard should not go.
  const cover = () => all("#header, #tabs > .tab-wrapper, footer").forEach((each) => (each.inert = presenting() && root.checkVisibility()));
  new ResizeObserver(cover).observe(root);
  settings.watch(["step", "present"], show);
  show();

  document.addEventListener("scroll", () => {
    if (presenting() || !root.checkVisibility()) return;
    const step = parts.findLast((part) => part.getBoundingClientRect().top < innerHeight * 0.4)?.dataset.step ?? "";
    byScrolling = true;
    if (step !== settings.get("step")) settings.set("step", step === "start" ? "" : step);
    byScrolling = false;
  }, true);

  const turn = (by) => settings.set("step", parts[clamp(parts.indexOf(current()) + by, 0, parts.length - 1)].dataset.step);
  one("#previous").onclick = () => turn(-1);
  one("#next").onclick = () => turn(1);
  one("#present").onclick = () => settings.set("present", presenting() ? "" : "true");
  document.addEventListener("keydown", (event) => {
    if (!presenting() || !root.checkVisibility() || event.defaultPrevented || event.altKey || event.metaKey) return;
    if (event.key === "Escape" && !one("dfn:focus")) settings.set("present", "");
    // Arrows belong to a focused control. A clicker's keys always turn the page.
    if (!(event.key in TURNS) || (event.key.startsWith("Arrow") && one(":is(input, select):focus"))) return;
    event.preventDefault();
    turn(TURNS[event.key]);
  });
}
