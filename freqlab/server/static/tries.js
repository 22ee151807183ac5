// Links that the page follows without loading again: the "Try this" buttons, and links between tabs.

import { all, bringIntoView, one } from "./dom.js";
import * as settings from "./settings.js";

export function start() {
  for (const link of all("a[data-go]")) {
    link.onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      follow(new URLSearchParams(link.search));
    };
  }
  for (const row of all(".tries")) startRow(row);
}

function follow(query) {
  all("#tabs [role=tab]").find((tab) => tab.textContent.trim() === query.get("tab"))?.click();
  for (const [name, value] of query) if (settings.control(name)) settings.set(name, value);
  const fold = one(`[data-fold="${query.get("folds")}"]`);
  for (let each = fold; each; each = each.parentElement.closest("details")) each.open = true;
  return fold;
}

/** A button starts from its tab's defaults, so that what it says is true. A second press undoes it. */
function startRow(row) {
  const [buttons, note] = [all("[data-try]", row), one("[role=status]", row)];
  const names = [...new Set(all("[name]", row.closest(".lab")).map(({ name }) => name))];
  let [pressed, before] = [null, {}];
  const press = (button) => {
    pressed = button;
    for (const each of buttons) each.ariaPressed = String(each === button);
    note.textContent = button?.dataset.note ?? "";
    row.append(note);
  };
  press(null);

  for (const button of buttons) {
    const query = new URLSearchParams(button.dataset.try);
    const own = [...query.keys()].filter(settings.control);
    button.onclick = () => {
      if (!button.dataset.note) return void follow(query);
      const undoing = pressed === button;
      if (!pressed) before = settings.getAll(names);
      press(null);
      for (const name of names) {
        const value = undoing ? before[name] : settings.defaults.get(name);
        if (settings.get(name) !== value) settings.set(name, value);
      }
      const fold = undoing ? null : follow(query);
      press(undoing ? null : button);
      one("summary", fold ?? row)?.after(note);
      if (fold) bringIntoView(fold);
    };
    // The note would mislead once the input is another. It may well ask for a slider to be moved.
    settings.watch(own.filter((name) => !["range", "hidden"].includes(settings.control(name).type)), () => {
      if (pressed !== button) return;
      press(null);
      // Nor should a setting linger where it cannot be seen.
      for (const name of own) if (settings.control(name).closest(".tray[hidden]")) settings.set(name, settings.defaults.get(name));
    });
  }
}
