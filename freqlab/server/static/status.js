// What a visitor is waiting for, in words.

import { button, make } from "./dom.js";

/** A shorter wait shows no sign, which would flicker and take the network's cores to draw. */
export const SLOW_MS = 300;
const CANCEL_AFTER_MS = 1500;
const RECOVERED_MS = 2500;

const megabytes = (bytes) => (bytes / 1e6).toFixed(1);

/** @param {Status} status */
function words({ state, ahead, step, done, total }) {
  if (state === "turn") return ahead ? `The server is busy: ${ahead} ${ahead > 1 ? "jobs are" : "job is"} ahead of yours` : "The server is busy: you are next";
  if (state === "memory") return "Waiting for memory that another large job is using";
  if (state === "receiving") return `Receiving ${megabytes(done)} of ${megabytes(total)} MB`;
  if (state === "sending") return `Uploading ${megabytes(done)} of ${megabytes(total)} MB`;
  if (state === "outage") return "Waiting for the connection";
  return step ? `Working: ${step.toLowerCase()}` : "Working";
}

/** A line with a progress bar and a Cancel button, which is hidden while there is nothing to say. */
export class Waiting {
  constructor(cancel) {
    this.text = make("span", { role: "status" });
    this.bar = make("progress", { ariaLabel: "Progress" });
    this.cancel = button("Cancel", "Cancel", cancel);
    this.root = make("div", { className: "waiting", hidden: true }, this.text, this.bar, this.cancel);
  }

  /** Float over the top of a section. */
  perchOn(section) {
    section.querySelector(".problem").after(make("div", { className: "perch" }, this.root));
    return this;
  }

  leave() {
    this.root.parentElement.remove();
  }

  /** @param {Status} [status] */
  show(status) {
    this.since = status && (this.since || performance.now());
    this.root.hidden = !status;
    if (!status) return;
    const [text, share] = [words(status), status.total ? status.done / status.total : status.share];
    if (this.text.textContent !== text) this.text.textContent = text;
    Object.assign(this.bar, { hidden: share === undefined, value: share ?? 0 });
    this.cancel.hidden = status.state === "receiving" || performance.now() - this.since < CANCEL_AFTER_MS;
  }
}

const banner = make("div", { className: "lab outage", role: "status", hidden: true });
let hiding;

/** Say `why` the server cannot be had or, with none, that this is over. */
export function showOutage(why, tryNow, recovered = false) {
  if (!banner.isConnected) document.querySelector(".gradio-container .main").append(banner);
  clearTimeout(hiding);
  // A request that gives way to a newer one has not ended the outage, so the banner lingers.
  if (!why) hiding = setTimeout(() => (banner.hidden = true), recovered ? RECOVERED_MS : 500);
  if ((!why && !recovered) || (banner.dataset.why === why && !banner.hidden)) return;
  Object.assign(banner, { hidden: false }).dataset.why = why ?? "";
  banner.replaceChildren(...(why ? [make("span", {}, make("strong", {}, why), " Trying again by itself; your settings and files are kept."), button("Try now", "Try now", tryNow)] : ["Connected again."]));
}
