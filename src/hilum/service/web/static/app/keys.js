// The keyboard. A screen lists its commands once; its keys, its buttons and the help all come from that list.

import { button, el } from "./dom.js";
import { ask, undoLatest } from "./notices.js";

const SHOWN = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
  Delete: "Del",
  Backspace: "⌫",
};
const EVERYWHERE = [
  { keys: ["Shift+Z"], does: "Undo the last finish of a film", run: undoLatest },
  { keys: ["?"], does: "List the keys", run: showKeys },
];
const SLIDER_KEYS = /^(Arrow|Page|Home|End)/;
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
  ask("Keys", el("dl.keys", [...current, ...EVERYWHERE].map(line)), ["Close"]);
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

/** Whether the focused control needs the key itself. A closed menu takes only its arrows and the space bar. */
function belongsToControl({ target, key }) {
  if (target.matches("input[type=range], select")) return SLIDER_KEYS.test(key) || key === " ";
  if (target.matches("input:not([type=checkbox], [type=radio]), textarea")) return true;
  return key === "Enter" && target.matches("button, a, summary");
}

addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]") || belongsToControl(event)) return;
  if (event.key === "Enter" && event.repeat) return;
  const name = nameOf(event);
  const run = [...current, ...EVERYWHERE].find(({ keys }) => keys.includes(name))?.run;
  if (!run) return;
  event.preventDefault();
  run(name);
});
