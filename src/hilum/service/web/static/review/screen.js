// What review and a reader study share: a film with its marks, the mask tools, and finishing it.

import { call, get, watch } from "../app/api.js";
import { button, el, fill } from "../app/dom.js";
import { onceSeen } from "../app/finishing.js";
import { commandButton, useCommands } from "../app/keys.js";
import { ask, failure, notify } from "../app/notices.js";
import { joined, moment, sentence } from "../app/words.js";
import { Controls } from "../viewer/controls.js";
import { loadPicture } from "../viewer/picture.js";
import { Stage } from "../viewer/stage.js";
import { Autosave } from "./autosave.js";
import { Findings } from "./findings.js";
import { showHistory } from "./history.js";
import { LEAST_RADIUS, MOST_RADIUS, MaskEditor } from "./mask.js";
import { Navigation, shortName } from "./navigation.js";
import { rater } from "./rater.js";
import { isPainted } from "./runs.js";

const UNUSABLE = 422;

/**
 * The screen for film `key` of the queue at `base`. `partsOf({film, place, stage, findings, masks, show})` gives
 * what is particular to it: `{tools, layers, commands, sections(brush), caution?, finishing, finished()}`. The last
 * resolves to the changes that finish the film, or to nothing if it is not to be finished yet.
 */
export async function markingScreen({ session, signal, beforeLeaving }, base, key, partsOf) {
  const navigation = new Navigation(base, await rater(session), signal);
  const [path, { query }] = [navigation.path(key), navigation];
  const place = await get(`${path}/place`, query);
  if (place.final) throw new Error("you have finished the study, so your answers are final");
  const [name, moves] = [shortName(base, place.name), navigation.commands(key, place)];
  const [film, picture] = await Promise.all([get(path, query), loadPicture(`${path}/pixels`, query)]).catch(
    (error) => [error],
  );
  if (!picture) return unopened(film, navigation, key, place);

  const stage = new Stage(picture, film, signal);
  const autosave = new Autosave(path, query, film, signal);
  const findings = new Findings(film, autosave);
  const masks = new MaskEditor(stage, findings);
  const own = partsOf({ film, place, stage, findings, masks, show });
  const controls = new Controls(stage, {
    tools: [
      ...own.tools,
      { key: "P", label: "Paint", does: "Paint the mask", tool: masks.brush, layer: "masks" },
      { key: "E", label: "Erase", does: "Erase from the mask", tool: masks.eraser, layer: "masks" },
    ],
    layers: [{ key: "O", name: "masks", draw: (context) => masks.draw(context) }, ...own.layers],
    firstTool: isPainted(findings.mask()) && !findings.marks().boxes && "P",
  });
  const size = el("input", {
    type: "range",
    min: LEAST_RADIUS,
    max: MOST_RADIUS,
    "aria-label": "Size of the brush",
    oninput: () => (masks.radius = size.valueAsNumber),
  });
  const [sections, others] = [el(".sections"), othersAtWork(autosave, signal)];

  function show() {
    const number = `Film ${place.number} of ${place.total}`;
    const isAside = place.state === "set_aside" && autosave.version === film.version && !autosave.unsaved;
    const badge = isAside
      ? el("span.badge", "Set aside")
      : autosave.marks.done && el("span.badge.done", "Done");
    const heading = el(
      "section",
      el(".row", el("h1", { title: film.name }, film.name ? name : number), badge),
      el("p.muted", joined(film.name && number, `${place.done} done`, `reading as ${query.rater}`)),
      [film.note, own.caution].filter(Boolean).map((text) => el("p.caution", sentence(text))),
      others,
    );
    fill(sections, heading, own.sections(el("label.brush", "Brush", size)));
    size.value = masks.radius;
    stage.redraw();
  }

  async function finish() {
    const { theirs } = autosave;
    const changes = (await autosave.save()) && autosave.theirs === theirs && (await own.finished());
    const undo = changes && (await autosave.finish(changes));
    if (autosave.theirs !== theirs)
      return notify(`“${name}” was not finished, as someone else has changed it`, "bad");
    if (!undo) return;
    navigation.tell(key, `“${name}” is done`, undo);
    navigation.go(await navigation.nextFree(key));
  }

  async function setAside() {
    if (!(await autosave.save())) return;
    await navigation.setAside(key, place.name);
    navigation.go(await navigation.nextFree(key));
  }

  const resize = (pressed) => {
    masks.radius *= pressed === "]" ? 1.25 : 0.8;
    size.value = masks.radius;
  };
  const steps = [
    { keys: ["Z", "Ctrl+Z"], label: "Undo", does: "Undo", run: () => autosave.undo() },
    { keys: ["Y", "Ctrl+Y", "Ctrl+Shift+Z"], label: "Redo", does: "Redo", run: () => autosave.redo() },
  ];
  const more = [
    { keys: ["H"], label: "History", does: "List the saved versions", run: () => showHistory(findings) },
    film.name && { ...SET_ASIDE, run: onceSeen(stage, setAside) },
  ].filter(Boolean);
  const onward = { keys: ["Enter"], ...own.finishing, run: onceSeen(stage, finish) };
  const brush = { keys: ["[", "]"], does: "Smaller, larger brush", run: resize };
  const afterDrag = (command) => ({
    ...command,
    run(pressed) {
      controls.release(); // or the drag would end on whichever box or film the key has chosen
      command.run(pressed);
    },
  });
  const marking = [onward, ...moves, ...steps, ...more, ...own.commands].map(afterDrag);
  useCommands([...marking, brush, ...controls.commands], signal);
  beforeLeaving(() => mayLeave(autosave));
  autosave.addEventListener("marks", show);
  show();
  const footer = el(
    "footer",
    el(
      ".saving",
      statusOf(film, autosave),
      more.map((each) => commandButton(each, ".quiet")),
    ),
    steps.map((each) => commandButton(each)),
    commandButton(onward, ".primary"),
  );
  const nav = el(
    "nav",
    moves.map((each) => commandButton(each, ".quiet")),
  );
  return el(
    ".viewer.marking",
    el(".view", controls.element, stage.element),
    el("aside.panel", nav, sections, footer),
  );
}

const SET_ASIDE = {
  keys: ["Shift+X"],
  label: "Set aside",
  does: "Leave the film out of the queue and the export",
};

/** In place of a film that did not come. One that is missing or damaged can be set aside. */
function unopened(error, navigation, key, place) {
  const { name, state } = place;
  async function run() {
    await navigation.setAside(key, name);
    navigation.go(await navigation.nextFree(key));
  }
  const [queue, ...moves] = navigation.commands(key, place);
  const aside = error.status === UNUSABLE && state !== "set_aside" ? [{ ...SET_ASIDE, run }] : [];
  useCommands([...aside, { ...queue, keys: ["Q", "Escape"] }, ...moves], navigation.signal);
  return failure(
    { message: `“${name}” cannot be shown: ${error.message}` },
    aside.map((each) => commandButton(each, ".primary")),
    el(
      "nav",
      [queue, ...moves].map((each) => commandButton(each, ".quiet")),
    ),
  );
}

/** Says who else has the film open, or has changed it. Asking also keeps the film from being given to others. */
function othersAtWork(autosave, signal) {
  const [note, path, { query }] = [
    el("p.caution", { role: "status" }),
    `${autosave.path}/activity`,
    autosave,
  ];
  let activity = {};
  function show() {
    const { version, rater, open_by } = activity;
    const [isBehind, { theirs }] = [version > autosave.version && !autosave.unsaved, autosave];
    if (isBehind && rater === autosave.rater) return autosave.refresh();
    const showThem = button("", { onclick: () => autosave.refresh() }, "Show");
    if (isBehind) fill(note, `${rater} has changed this film since. `, showThem);
    else if (theirs && theirs.rater !== autosave.rater)
      fill(note, `${theirs.rater} has changed this film too. Their marks are shown with yours.`);
    else fill(note, open_by && `${open_by} has this film open too.`);
  }
  watch(
    path,
    () => query,
    (answer) => show((activity = answer)),
    signal,
  );
  autosave.addEventListener("theirs", () => queueMicrotask(show));
  signal.addEventListener("abort", () => call(path, { method: "DELETE", query }).catch(() => {}));
  return note;
}

function statusOf({ saved, rater }, autosave) {
  const status = el(
    "p.status",
    { role: "status" },
    saved ? `Saved by ${rater}, ${moment(saved)}` : "Saved as you go",
  );
  autosave.addEventListener("status", () => {
    status.textContent = autosave.status;
    status.classList.toggle("problem", autosave.status.startsWith("Not saved"));
  });
  return status;
}

async function mayLeave(autosave) {
  if (await autosave.save()) return true;
  const answers = ["Stay", "Leave without it"];
  return (
    (await ask("Your last change is not saved", el("p", sentence(autosave.status)), answers)) === answers[1]
  );
}
