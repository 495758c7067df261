// Review of one film: correcting the boxes and the mask that were proposed for it.

import { button, el, section } from "../app/dom.js";
import { commandButton } from "../app/keys.js";
import { ask } from "../app/notices.js";
import { capital, joined } from "../app/words.js";
import { isShown } from "../viewer/controls.js";
import { BoxEditor } from "./boxes.js";
import { deskScreen } from "./desk.js";
import { isEmpty } from "./mask.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PROPOSALS = {
  model: "Proposed by the model",
  transferred: "Transferred from a CT",
  drawn: "Drawn earlier",
};

export function editorScreen(context, source, key) {
  return deskScreen(context, `review/${source}`, key, furnish);
}

function furnish({ sheet, stage, draft, masks, show }) {
  const boxes = new BoxEditor(stage, draft, sheet.choices[0]);
  boxes.onselect = show;
  const commands = { ...boxCommands(boxes, sheet.choices), ...maskCommands(draft, masks) };
  return {
    tools: [
      { key: "D", label: "Box", does: "Draw, move and resize boxes", tool: boxes.tool, layer: "boxes" },
    ],
    layers: [{ key: "B", name: "boxes", draw: (context) => boxes.draw(context) }],
    commands: Object.values(commands),
    shortcut: commands.nothing,
    finishing: { label: "Confirm", does: "Accept all that is shown, and open the next film" },
    finished: () => confirmAll(draft, boxes, masks),
    sections: (brush) => [
      boxSection(boxes, sheet.choices, commands),
      maskSection(sheet, masks, commands, brush),
    ],
  };
}

function boxCommands(boxes, types) {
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
      keys: types.slice(0, 9).map((_, index) => `${index + 1}`),
      does: "Type of the box",
      run: (key) => boxes.retype(types[key - 1]),
    },
    move: { keys: arrows, does: "Move the box", run: (key) => boxes.nudge(...ARROWS[key], false) },
    resize: {
      keys: arrows.map((key) => `Shift+${key}`),
      does: "Resize the box",
      run: (key) => boxes.nudge(...ARROWS[key.slice(6)], true),
    },
  };
}

function maskCommands(draft, masks) {
  return {
    acceptMask: {
      keys: ["M"],
      label: "Accept",
      does: "Accept the mask",
      run: () => draft.change({ mask: masks.mask }),
    },
    clear: masks.clear,
    nothing: {
      keys: ["N"],
      label: "No opacity",
      does: "No opacity: no boxes and an empty mask",
      run: () => draft.change({ boxes: [], mask: masks.blank }),
    },
  };
}

/** A hidden layer is not accepted: nobody can vouch for what they do not see. */
async function confirmAll(draft, boxes, masks) {
  const changes = {
    ...(isShown("boxes") && draft.marks.boxes && { boxes: boxes.boxes.map((box) => boxes.confirmed(box)) }),
    ...(isShown("opacity") && { mask: masks.mask }),
  };
  const marks = { ...draft.marks, ...changes };
  if (!marks.boxes && !masks.mask) return settleUnmarked(masks);
  if (!marks.boxes || !marks.mask || isEmpty(marks.mask) === !marks.boxes.length) return changes;
  const [found, empty] = marks.boxes.length ? ["a box", "mask"] : ["a mask", "list of boxes"];
  const explanation = el(
    "p",
    `The film has ${found}, so its empty ${empty} will be exported as unknown. If it has no opacity, go back and press N.`,
  );
  return (
    (await ask("The boxes and the mask disagree", explanation, ["Confirm", "Go back"])) === "Confirm" &&
    changes
  );
}

/** An unmarked film looks like a clear one, but teaches nothing until a person says that it is. */
async function settleUnmarked(masks) {
  const explanation = el("p", "Is the film free of opacity? If you cannot say, it is exported as unknown.");
  const choice = await ask("Nothing is marked", explanation, ["Cannot say", "No opacity", "Go back"]);
  return { "No opacity": { boxes: [], mask: masks.blank }, "Cannot say": {} }[choice];
}

function boxSection(boxes, types, commands) {
  const line = ({ type, origin, score, rater }, index) => {
    const by =
      { person: rater ? `Confirmed by ${rater}` : "Confirmed", model: joined("Proposed", score?.toFixed(2)) }[
        origin
      ] ?? "From the manifest";
    const attributes = { "aria-pressed": index === boxes.selected, onclick: () => boxes.select(index) };
    const swatch = el("i.swatch", { "--tone": `var(--${origin === "person" ? "confirmed" : "boxes"})` });
    return button(".choice", attributes, swatch, `${index + 1}  ${type}`, el("small", by));
  };
  const typeButton = (type, index) => {
    const attributes = {
      "aria-pressed": type === (boxes.current ?? boxes).type,
      onclick: () => boxes.retype(type),
    };
    return button("", attributes, type, index < 9 && el("kbd", { "aria-hidden": true }, `${index + 1}`));
  };
  const none = boxes.draft.marks.boxes ? "None." : "Not marked. Drag on the film to draw one.";
  return section(
    "Boxes",
    el(
      ".buttons",
      { role: "group", "aria-label": "Box" },
      [commands.accept, commands.remove, commands.add].map((each) => commandButton(each)),
    ),
    el(".buttons", { role: "group", "aria-label": "Type" }, types.map(typeButton)),
    boxes.boxes.length ? el(".choices", boxes.boxes.map(line)) : el("p.muted", none),
  );
}

function maskSection({ proposal_origin }, masks, commands, brush) {
  const origin = masks.draft.marks.mask
    ? "Confirmed"
    : (PROPOSALS[proposal_origin] ?? capital(proposal_origin ?? "not marked"));
  return section(
    "Mask",
    el("p.muted", joined(origin, masks.mask && isEmpty(masks.mask) && "empty")),
    brush,
    el(
      ".buttons",
      { role: "group", "aria-label": "Mask" },
      commandButton(commands.acceptMask),
      commandButton(commands.clear),
    ),
  );
}
