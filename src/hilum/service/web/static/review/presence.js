// The panel's list of findings, where one is selected and called present or absent.

import { call } from "../app/api.js";
import { button, el, section } from "../app/dom.js";
import { commandButton } from "../app/keys.js";
import { ask } from "../app/notices.js";
import { capital, joined, plural } from "../app/words.js";

const ANSWERS = [
  ["present", "R", "Present", "The finding is present"],
  ["absent", "N", "Absent", "The finding is absent: no boxes and an empty mask"],
  ["unknown", "U", "Cannot say", "Export the finding as unknown"],
];
const OWN = "+"; // no finding has this name

export function presenceCommands(findings) {
  const answers = ANSWERS.map(([presence, key, label, does]) => ({
    keys: [key],
    label,
    does,
    on: () => findings.answer(findings.current) === presence,
    run: () => findings.edit(findings.answered(findings.current, presence)),
  }));
  const cycle = (key) => {
    const { listed, current } = findings;
    findings.choose(listed.at((listed.indexOf(current) + (key === "G" ? 1 : -1)) % listed.length));
  };
  const absent = (each) => [each.name, findings.answered(each, "absent")];
  return {
    ...Object.fromEntries(answers.map((command, index) => [ANSWERS[index][0], command])),
    cycleFindings: { keys: ["G", "Shift+G"], does: "Select the next, previous finding", run: cycle },
    restAbsent: {
      keys: ["Shift+N"],
      label: "Rest absent",
      does: "Every finding that is not listed is absent",
      run: () => findings.update(Object.fromEntries(unchecked(findings).map(absent))),
    },
  };
}

/** A column of the user's is left out: it may say something that no film shows, such as `smoker`. */
function unchecked(findings) {
  return unlisted(findings).filter((each) => each.standard && !findings.marks(each).presence);
}

function unlisted({ all, listed }) {
  return all.filter((each) => !listed.includes(each));
}

/** `base` is the address of the review. */
export function findingsSection(findings, commands, base) {
  const { current, listed } = findings;
  const answers = [commands.present, commands.absent, commands.unknown].map((each) => commandButton(each));
  const rest = commandButton(commands.restAbsent);
  rest.disabled = !unchecked(findings).length;
  return section(
    "Findings",
    el(
      ".chips",
      { role: "group", "aria-label": "Findings" },
      listed.map((each) => chip(findings, each)),
    ),
    el(".others", othersMenu(findings, base), rest),
    el(
      "p.selected-finding",
      { "--tone": current.colour },
      el("b", capital(current.label)),
      el("small", source(current)),
    ),
    el(".buttons.one-line", { role: "group", "aria-label": "Presence" }, answers),
  );
}

/** A proposal is dashed, as its boxes are. */
function chip(findings, finding) {
  const { label, colour } = finding;
  const answer = findings.answer(finding);
  const words = { present: label, absent: `no ${label}`, unknown: `${label}: cannot say` };
  const attributes = {
    "--tone": colour,
    "aria-pressed": finding === findings.current,
    onclick: () => findings.choose(finding),
  };
  const state = answer ?? findings.proposed(finding);
  const selector = `.chip${answer ? "" : ".proposed"}${state === "absent" ? ".absent" : ""}`;
  return button(selector, attributes, el("i.swatch"), capital(words[state] ?? `${label}?`));
}

function source({ proposal: { presence, percent } }) {
  if (percent) return joined(`Model: ${presence}`, percent);
  return presence ? `Manifest: ${presence}` : "Nothing proposed";
}

function othersMenu(findings, base) {
  const others = unlisted(findings);
  const absent = others.filter((each) => findings.answer(each) === "absent");
  const option = (each) =>
    el("option", { value: each.name }, joined(capital(each.label), findings.answer(each)));
  async function onchange({ target }) {
    const name = target.value;
    target.value = "";
    target.blur();
    const finding = name === OWN ? await askForOwn(base) : { name };
    if (finding) findings.choose(findings.include(finding));
  }
  const summary = absent.length
    ? `${plural(absent.length, "other")} absent`
    : `${plural(others.length, "other")} not checked`;
  return el(
    "select",
    { "aria-label": "Other findings", onchange },
    el("option", { value: "" }, summary),
    others.map(option),
    el("option", { value: OWN }, "A finding of your own…"),
  );
}

async function askForOwn(base) {
  const name = el("input", { required: true, maxlength: 100, autocomplete: "off" });
  const content = el("label", "Its name, which becomes a column of the export", name);
  if (!(await ask("A finding of your own", content, ["Add"]))) return null;
  return (await call(`${base}/findings`, { method: "POST", json: { name: name.value } })).json();
}
