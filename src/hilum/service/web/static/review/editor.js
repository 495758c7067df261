// Review of one film: correcting the findings, boxes and masks that were proposed for it.

import { button, el, section } from "../app/dom.js";
import { commandButton } from "../app/keys.js";
import { capital, joined, sentence } from "../app/words.js";
import { BoxEditor } from "./boxes.js";
import { confirmAll } from "./confirm.js";
import { findingsSection, presenceCommands } from "./presence.js";
import { isPainted } from "./runs.js";
import { markingScreen } from "./screen.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PROPOSALS = {
  model: "Proposed by the model",
  transferred: "Transferred from a CT",
  drawn: "Drawn earlier",
};

export function editorScreen(context, source, key) {
  const base = `review/${source}`;
  return markingScreen(context, base, key, (parts) => reviewParts(base, parts));
}

function reviewParts(base, { film, stage, findings, masks, show }) {
  const boxes = new BoxEditor(stage, findings, film.lesion_types);
  boxes.onselect = show;
  findings.onchoose = () => boxes.select(-1);
  findings.autosave.addEventListener("theirs", () => (boxes.selected = -1));
  const commands = { ...presenceCommands(findings), ...boxCommands(boxes), ...maskCommands(findings, masks) };
  return {
    tools: [
      { key: "D", label: "Box", does: "Draw, move and resize boxes", tool: boxes.tool, layer: "boxes" },
    ],
    layers: [{ key: "B", name: "boxes", draw: (context) => boxes.draw(context) }],
    commands: Object.values(commands),
    finishing: { label: "Confirm", does: "Accept all that is shown, and open the next film" },
    finished: () => confirmAll(findings, boxes),
    sections: (brush) => [
      findingsSection(findings, commands, base),
      maskSection(film, findings, commands, brush),
      boxSection(boxes, commands),
    ],
  };
}

function boxCommands(boxes) {
  const cycle = (key) => {
    const { length } = boxes.boxes;
    const index = key === "S" ? boxes.selected + 1 : Math.max(boxes.selected, 0) + length - 1;
    boxes.select(length ? index % length : -1);
  };
  const arrows = Object.keys(ARROWS);
  return {
    accept: {
      keys: ["A"],
      label: "Accept",
      does: "Accept the box, and select the next proposal",
      run: () => boxes.accept(),
    },
    remove: {
      keys: ["Backspace", "Delete"],
      label: "Delete",
      does: "Delete the box",
      run: () => boxes.remove(),
    },
    add: { keys: ["C"], label: "New", does: "New box in the middle", run: () => boxes.addInMiddle() },
    cycle: { keys: ["S", "Shift+S"], does: "Select the next, previous box", run: cycle },
    deselect: { keys: ["Escape"], does: "Select no box", run: () => boxes.select(-1) },
    retype: {
      keys: boxes.lesionTypes.slice(0, 9).map((_, index) => `${index + 1}`),
      does: "Type of a box of pneumonia",
      run: (key) => boxes.retype(boxes.types[key - 1]),
    },
    move: { keys: arrows, does: "Move the box", run: (key) => boxes.nudge(...ARROWS[key], false) },
    resize: {
      keys: arrows.map((key) => `Shift+${key}`),
      does: "Resize the box",
      run: (key) => boxes.nudge(...ARROWS[key.slice(6)], true),
    },
  };
}

function maskCommands(findings, masks) {
  const run = () => findings.edit({ mask: findings.mask() });
  return { acceptMask: { keys: ["M"], label: "Accept", does: "Accept the mask", run }, clear: masks.clear };
}

function boxSection(boxes, commands) {
  const { colour, label } = boxes.findings.current;
  const line = ({ type, origin, score, rater }, index) => {
    const by = {
      person: rater ? `Confirmed by ${rater}` : "Confirmed",
      model: joined("Proposed", score?.toFixed(2)),
    }[origin];
    const attributes = { "aria-pressed": index === boxes.selected, onclick: () => boxes.select(index) };
    const [swatch, name] = [el("i.swatch", { "--tone": colour }), boxes.types.length ? type : label];
    const origins = el("small", by ?? joined("From the manifest", rater));
    return button(".choice", attributes, swatch, `${index + 1}  ${name}`, origins);
  };
  const typeButton = (type, index) => {
    const attributes = {
      "aria-pressed": type === (boxes.current ?? boxes).type,
      onclick: () => boxes.retype(type),
    };
    return button("", attributes, type, index < 9 && el("kbd", { "aria-hidden": true }, `${index + 1}`));
  };
  const actions = [commands.accept, commands.remove, commands.add].map((each) => commandButton(each));
  return section(
    "Boxes",
    el(".buttons", { role: "group", "aria-label": "Box" }, actions),
    boxes.types.length > 0 &&
      el(".buttons", { role: "group", "aria-label": "Type" }, boxes.types.map(typeButton)),
    boxes.boxes.length
      ? el(".choices", boxes.boxes.map(line))
      : el("p.muted", "None. Drag on the film to draw one."),
  );
}

function maskSection(film, findings, commands, brush) {
  const { problem } = findings.current.proposal;
  const actions = [commands.acceptMask, commands.clear].map((each) => commandButton(each));
  return section(
    ["Mask", el("small", maskOrigin(film, findings))],
    problem && !findings.mask() && el("p.caution", sentence(problem)),
    el(".buttons.one-line", { role: "group", "aria-label": "Mask" }, brush, actions),
  );
}

function maskOrigin({ proposal_origin }, findings) {
  const { name, proposal } = findings.current;
  if (!isPainted(findings.mask())) return "None";
  if (findings.marks().mask) return "Confirmed";
  if (name === "pneumonia") return PROPOSALS[proposal_origin] ?? capital(proposal_origin);
  return proposal.percent ? PROPOSALS.model : "From the manifest";
}
