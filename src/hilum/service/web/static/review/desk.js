// What review and a reader study share: a film, its draft, the mask tools, and the way through the queue.

import { get } from "../app/api.js";
import { el, fill } from "../app/dom.js";
import { commandButton, useCommands } from "../app/keys.js";
import { ask, failure, notify } from "../app/notices.js";
import { joined, moment, sentence } from "../app/words.js";
import { Controls } from "../viewer/controls.js";
import { loadPicture } from "../viewer/picture.js";
import { Stage } from "../viewer/stage.js";
import { Draft } from "./draft.js";
import { MaskEditor } from "./mask.js";
import { shortName } from "./queue.js";
import { rater } from "./rater.js";

/**
 * The screen for film `key` of the queue at `base`. `furnish({sheet, stage, draft, masks, show})` gives what is
 * particular to it: `{tools, layers, commands, sections(), shortcut?, finishing, finished()}`. The last resolves
 * to the changes that finish the film, or to nothing if it is not to be finished yet. `shortcut` is always in view.
 */
export async function deskScreen({ signal, beforeLeaving }, base, key, furnish) {
  const name = await rater();
  const [path, query] = [`${base}/films/${key}`, base === "study" ? { rater: name } : {}];
  const place = await get(`${path}/place`, query);
  const ways = waysFrom(base, place);
  const navigation = el(
    "nav",
    Object.values(ways).map((each) => commandButton(each, ".quiet")),
  );
  const [sheet, picture] = await Promise.all([get(path, query), loadPicture(`${path}/pixels`, query)]).catch(
    (error) => [error],
  );
  if (!picture) {
    useCommands(Object.values(ways), signal);
    return failure(sheet, navigation);
  }

  const stage = new Stage(picture, sheet, signal);
  const draft = new Draft(path, query, name, sheet, signal);
  const masks = new MaskEditor(stage, draft, sheet);
  const own = furnish({ sheet, stage, draft, masks, show });
  const controls = new Controls(stage, {
    tools: [
      ...own.tools,
      { key: "P", label: "Paint", does: "Paint the mask", tool: masks.brush, layer: "opacity" },
      { key: "E", label: "Erase", does: "Erase from the mask", tool: masks.eraser, layer: "opacity" },
    ],
    layers: [{ key: "O", name: "opacity", draw: (context) => masks.draw(context) }, ...own.layers],
    inHand: sheet.proposal && !sheet.marks.boxes && "P",
  });
  const size = el("input", {
    type: "range",
    min: 2,
    max: 160,
    "aria-label": "Size of the brush",
    oninput: () => (masks.radius = size.valueAsNumber),
  });
  const sections = el(".sections");

  function show() {
    const number = `Film ${place.number} of ${place.total}`;
    const about = joined(sheet.name && number, `${place.done} done`, `reading as ${name}`);
    const note = sheet.note && el("p.caution", sentence(sheet.note));
    const heading = el(
      "section",
      el("h1", { title: sheet.name }, sheet.name ? shortName(base, sheet.name) : number),
      el("p.muted", about),
      note,
      draft.marks.done && el("span.badge.done", "Done"),
    );
    fill(sections, heading, own.sections(el("label.row", "Brush", size)));
    size.value = masks.radius;
    stage.redraw();
  }

  async function finish() {
    const changes = await own.finished();
    if (!changes) return;
    draft.change({ ...changes, done: true });
    if (!(await draft.save())) return;
    const { next_open } = await get(`${path}/place`, query);
    if (!next_open) notify("every film is done");
    if (!signal.aborted) location.hash = next_open ? `#/${base}/${next_open}` : `#/${base}`;
  }

  const resize = (pressed) => (size.value = masks.radius *= pressed === "]" ? 1.25 : 0.8);
  const history = [
    { keys: ["Z", "Ctrl+Z"], label: "Undo", does: "Undo", run: () => draft.undo() },
    { keys: ["Y", "Ctrl+Y", "Ctrl+Shift+Z"], label: "Redo", does: "Redo", run: () => draft.redo() },
  ];
  const onward = { keys: ["Enter"], ...own.finishing, run: finish };
  const brush = { keys: ["[", "]"], does: "Smaller, larger brush", run: resize };
  const afterDrag = (command) => ({
    ...command,
    run(pressed) {
      controls.release(); // or the drag would end on whichever box or film the key has chosen
      command.run(pressed);
    },
  });
  const marking = [onward, ...Object.values(ways), ...history, ...own.commands].map(afterDrag);
  useCommands([...marking, brush, ...controls.commands], signal);
  beforeLeaving(() => mayLeave(draft));
  draft.addEventListener("marks", show);
  show();
  const footer = el(
    "footer",
    el(".standing", statusOf(sheet, draft), own.shortcut && commandButton(own.shortcut)),
    history.map((each) => commandButton(each)),
    commandButton(onward, ".primary"),
  );
  return el(
    ".viewer",
    el(".view", controls.element, stage.element),
    el("aside.panel", navigation, sections, footer),
  );
}

function statusOf({ saved, rater }, draft) {
  const status = el(
    "p.status",
    { role: "status" },
    saved ? `Saved by ${rater}, ${moment(saved)}` : "Saved as you go",
  );
  draft.addEventListener("status", () => {
    status.textContent = draft.status;
    status.classList.toggle("trouble", draft.status.startsWith("Not saved"));
  });
  return status;
}

function waysFrom(base, { previous, next }) {
  const to = (key) => () => (location.hash = key ? `#/${base}/${key}` : `#/${base}`);
  return {
    list: { keys: ["Q"], label: "Queue", does: "Back to the queue", run: to() },
    previous: { keys: ["K"], label: "Previous", does: "Previous film", run: to(previous) },
    next: { keys: ["J"], label: "Skip", does: "Next film, without finishing this one", run: to(next) },
  };
}

async function mayLeave(draft) {
  if (await draft.save()) return true;
  if (!draft.unsaved) return false; // someone else's marks have just been brought up, to be looked at
  return (
    (await ask("Your last change is not saved", el("p", sentence(draft.status)), [
      "Stay",
      "Leave without it",
    ])) === "Leave without it"
  );
}
