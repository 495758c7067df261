// The keyboard. A screen lists its commands once; its keys, its buttons and the help all come from that list.

import { button, el } from "./dom.js";
import { ask } from "./notices.js";

const SHOWN = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
  Delete: "Del",
  Backspace: "⌫",
};
let current = [];

/** A command is `{keys, does, run}`, with a `label` if it has a button, and `on()` if that is a switch. */
export function useCommands(commands, signal) {
  if (signal.aborted) return;
  current = commands;
  signal.addEventListener("abort", () => (current = []));
}

export function commandButton(command, selector = "") {
  const key = shown(command.keys[0]);
  const attributes = {
    title: `${command.does} (${key})`,
    "aria-pressed": command.on?.(),
    onclick: () => command.run(),
  };
  return button(selector, attributes, command.label, el("kbd", { "aria-hidden": true }, key));
}

export function showKeys() {
  const line = ({ keys, does }) =>
    el(
      "div",
      el(
        "dt",
        keys.map((key) => el("kbd", shown(key))),
      ),
      el("dd", does),
    );
  ask("Keys", current.length ? el("dl.keys", current.map(line)) : el("p", "This screen has none."), [
    "Close",
  ]);
}

function shown(key) {
  return key.replace(/[A-Za-z]+$/, (name) => SHOWN[name] ?? name);
}

/**
 * Such as `Ctrl+Shift+Z`. A sign or digit is named as it is typed, whichever modifiers the layout needs for it.
 * No layout needs Alt for a digit, and browsers change tabs with that.
 */
function nameOf({ key, ctrlKey, metaKey, shiftKey, altKey }) {
  const control = (ctrlKey || metaKey) && !altKey ? "Ctrl+" : "";
  if (altKey && /^\d$/.test(key)) return `Alt+${key}`;
  if (/^[^a-z]$/i.test(key)) return control + key;
  return `${control}${altKey ? "Alt+" : ""}${shiftKey ? "Shift+" : ""}${key.length === 1 ? key.toUpperCase() : key}`;
}

addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]") || event.target.matches("input:not([type=range]), select"))
    return;
  if (event.key === "Enter" && (event.repeat || event.target.matches("button, a, summary"))) return;
  const name = nameOf(event);
  const run = name === "?" ? showKeys : current.find(({ keys }) => keys.includes(name))?.run;
  if (!run) return;
  event.preventDefault();
  run(name);
});
