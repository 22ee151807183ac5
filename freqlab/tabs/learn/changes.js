// Changes of score as tables, each row with its place on one common axis.

import { make } from "../../server/static/dom.js";

const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;

/** By title, rows of {label, change}, and for training runs their {low, high, runs, main}. */
export const changeTables = (tables) => Object.entries(tables).map(([title, rows]) => table(title, rows));

function table(title, rows) {
  const values = [-0.25, 0.25, ...rows.flatMap(({ change, low, high, runs = [] }) => [change, low ?? 0, high ?? 0, ...runs])];
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const place = (value) => 3 + (94 * (value - least)) / (most - least);
  const mark = (className, from, to = from) => make("i", { className, style: `left: ${place(from)}%; right: ${100 - place(to)}%` });
  const row = ({ label, change, low, high, runs = [], main }) => {
    const span = low == null ? mark("from-zero", Math.min(0, change), Math.max(0, change)) : mark("interval", low, high);
    const plot = make("div", { className: "axis" }, mark("zero", 0), span, ...runs.map((run) => mark("run", run)), mark("mean", change));
    if (low != null) Object.assign(plot, { role: "img", ariaLabel: (plot.title = `95% interval ${signed(low)} to ${signed(high)}`) });
    return make("tr", { className: main ? "main" : "" }, make("th", { scope: "row" }, label), make("td", {}, plot), make("td", {}, `${signed(change)} dB`));
  };
  const ends = make("div", { className: "ends" }, make("span", {}, `${signed(least)}, worse`), make("span", {}, `better, ${signed(most)}`));
  return make("table", {}, make("caption", {}, title), ...rows.map(row), make("tr", {}, make("td"), make("td", {}, ends), make("td")));
}
