// Passing messages, failures, and questions that wait for an answer.

import { button, el } from "./dom.js";
import { sentence } from "./words.js";

export function notify(text, tone = "") {
  const notice = el(`.notice.${tone}`, { onclick: () => notice.remove() }, sentence(text));
  document.getElementById("notices").append(notice);
  setTimeout(() => notice.remove(), tone ? 12000 : 4000);
}

let latestUndo = null;

/** Say what was done, with a button that runs `undo`. It stays when the screen changes, until the next such. */
export function offerUndo(text, undo) {
  latestUndo?.notice.remove();
  const key = el("kbd", { "aria-hidden": true }, "Shift+Z");
  const notice = el(
    ".notice.undo",
    el("span", sentence(text)),
    button("", { onclick: undoLatest }, "Undo", key),
  );
  document.getElementById("notices").append(notice);
  setTimeout(() => notice.remove(), 20000);
  latestUndo = { notice, undo };
}

/** Undo the latest action, also after its notice has gone. One that fails can be tried again. */
export async function undoLatest() {
  const latest = latestUndo;
  if (!latest) return;
  latestUndo = null;
  try {
    await latest.undo();
    latest.notice.remove();
  } catch (error) {
    latestUndo ??= latest;
    throw error;
  }
}

/** In place of a screen that could not be opened. */
export function failure(error, ...more) {
  const again = button("", { onclick: () => location.reload() }, "Try again");
  return el(".empty", el("p", sentence(error.message)), again, more);
}

/** Resolves to the chosen one of `answers`, or to "" on Escape. The first answer is the default. */
export function ask(heading, content, answers) {
  const buttons = answers.map((answer, index) =>
    el(index ? "button" : "button.primary", { value: answer }, answer),
  );
  const form = el("form", { method: "dialog" }, el("h1", heading), content, el(".answers", buttons));
  const dialog = el("dialog", { "aria-label": heading }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    });
  });
}
