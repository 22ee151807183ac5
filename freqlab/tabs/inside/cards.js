// The card of the chosen block, from what lessons/cards.py says of it.

import { make } from "../../server/static/dom.js";
import { explainTerms } from "../../server/static/glossary.js";

export function showCard(root, card) {
  if (!card) return root.replaceChildren();
  const { title, does, equations, paper, takes, gives, parameters, code } = card;
  const shapes = (list) => list.map(([label, shape]) => make("span", {}, `${label}: `, make("b", {}, shape)));
  const facts = { Takes: shapes(takes), Gives: shapes(gives), Parameters: [parameters.toLocaleString("en")], Paper: [paper] };
  const words = make("p", {}, does);
  root.replaceChildren(
    make("h2", {}, title),
    words,
    make("div", { className: "equations" }, ...equations.map(equation)),
    make("dl", {}, ...Object.entries(facts).flatMap(([name, values]) => [make("dt", {}, name), make("dd", {}, ...values)])),
    make("div", { className: "code", tabIndex: 0, role: "group", ariaLabel: "Source code" }, ...Object.entries(code).flatMap(listing)),
  );
  explainTerms([words]);
}

const equation = (text) => make("div", {}, ...text.split(/_\{(.*?)\}/).map((piece, index) => (index % 2 ? make("sub", {}, piece) : piece)));

const listing = ([name, pieces]) => [make("h3", {}, name), make("pre", {}, ...pieces.map(([className, text]) => (className ? make("span", { className }, text) : text)))];
