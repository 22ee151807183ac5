// Each part keeps its answer back until a prediction is made. Predictions outlast a reload, and
// are in no link.

import { all, one } from "../../server/static/dom.js";
import { onData, viewers } from "../../server/static/lanes.js";

/** By part: the guess, and the right choice as it was then. Moving a control later changes neither. */
const made = { ...history.state?.predictions };

export function start(root) {
  const parts = all(".part:has(.predict)", root);
  const updates = parts.map(startPart);
  one("#forget-predictions").onclick = () => {
    for (const name of Object.keys(made)) delete made[name];
    for (const update of updates) update();
    root.scrollIntoView();
  };
}

function startPart(part) {
  const { step, view, hides } = part.dataset;
  const [choices, outcome] = [all(".predict button", part), one(".outcome", part)];
  let answer = part.dataset.answer;
  for (const id of hides.split(" ").filter(Boolean)) viewers[view].cell(id).figure.classList.add("telling");

  const update = () => {
    if (made[step]) made[step].right ??= answer;
    const { guess, right } = made[step] ?? {};
    part.classList.toggle("asking", !guess);
    for (const choice of choices) {
      Object.assign(choice, { ariaPressed: String(choice.value === guess), ariaDisabled: String(Boolean(guess)) });
      choice.classList.toggle("right", choice.value === right);
    }
    const correct = choices.find(({ value }) => value === right)?.textContent;
    outcome.textContent = !correct || choices.length < 2 ? "" : guess === right ? "As you predicted." : `The answer: ${correct}.`;
    for (const link of all(".steps a")) link.classList.toggle("done", !one(`.asking[data-step^="${link.dataset.to}"]`));
    history.replaceState({ ...history.state, predictions: made }, "");
  };
  for (const choice of choices) {
    choice.onclick = () => {
      if (made[step]) return;
      made[step] = { guess: choice.value };
      update();
      part.dispatchEvent(new Event("answered"));
    };
  }
  const own = onData[`learn/${view}`];
  onData[`learn/${view}`] = (data) => {
    own?.(data);
    answer = part.dataset.answer ?? data?.answer;
    if (made[step] && !made[step].right) update();
  };
  update();
  return update;
}
