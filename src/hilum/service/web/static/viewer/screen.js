// A film of the worklist with its reading.

import { address, call, get, watch } from "../app/api.js";
import { el, fill, section } from "../app/dom.js";
import { change, particulars, title, whenTaken } from "../app/film.js";
import { commandButton, useCommands } from "../app/keys.js";
import { ask } from "../app/notices.js";
import { joined, percent, plural, sentence } from "../app/words.js";
import { chart } from "../patient/chart.js";
import { mark, neighbour } from "../worklist/screen.js";
import { Controls } from "./controls.js";
import { findings, lesions } from "./findings.js";
import { drawBox, drawOutlines } from "./layers.js";
import { loadPicture } from "./picture.js";
import { Stage } from "./stage.js";

export async function filmScreen({ signal }, id) {
  const path = `films/${id}`;
  const picture = loadPicture(`${path}/pixels`).catch((error) => error);
  const screen = el(".viewer");

  async function show(detail) {
    const [course, view] = await Promise.all([
      get(`${path}/course`),
      viewOf(path, detail, await picture, signal),
    ]);
    if (signal.aborted) return;
    const actions = actionsOn(detail.film, signal);
    useCommands([...Object.values(actions), ...view.commands], signal);
    fill(screen, view.element, panel(detail, course, actions));
  }

  const detail = await get(path);
  mark(detail.film.id);
  await show(detail);
  if (detail.film.outcome === "waiting") whenRead(path, show, signal);
  return screen;
}

function whenRead(path, show, signal) {
  const read = new AbortController();
  const check = (detail) => {
    if (detail.film.outcome === "waiting") return;
    read.abort();
    show(detail);
  };
  watch(path, () => ({}), check, AbortSignal.any([signal, read.signal]));
}

async function viewOf(path, { reading, turns, mirrored }, picture, signal) {
  if (picture instanceof Error)
    return { element: el(".empty.view", sentence(picture.message)), commands: [] };
  const { width, height } = reading?.width ? reading : picture.canvas;
  const stage = new Stage(picture, { width, height, turns, mirrored }, signal);
  const layers = reading?.status === "ok" ? await layersOf(path, reading, stage) : [];
  const controls = new Controls(stage, { layers });
  return { element: el(".view", controls.element, stage.element), commands: controls.commands };
}

async function layersOf(path, { lesions: boxes, explanation }, stage) {
  const { lungs, opacity } = await get(`${path}/outlines`);
  const heat = explanation && el("img", { src: address(`${path}/heat.png`), onload: () => stage.redraw() });
  const drawLesions = (context) =>
    boxes.forEach(({ box, type, score }, index) =>
      drawBox(context, stage, box, [index + 1, type, score.toFixed(2)]),
    );
  return [
    heat && {
      key: "H",
      name: "heat",
      draw: (context) => heat.naturalWidth && stage.cover(context, heat, 0.55),
    },
    lungs && { key: "L", name: "lungs", draw: (context) => drawOutlines(context, stage, lungs, "lungs") },
    opacity && {
      key: "O",
      name: "opacity",
      draw: (context) => drawOutlines(context, stage, opacity, "opacity", 0.16),
    },
    boxes && { key: "B", name: "boxes", draw: drawLesions },
  ].filter(Boolean);
}

function actionsOn(film, signal) {
  const go = (hash) => signal.aborted || (location.hash = hash);
  const onward = (steps) =>
    go(neighbour(film.id, steps) ? `#/film/${neighbour(film.id, steps)}` : "#/worklist");

  async function finish() {
    await call(`films/${film.id}`, { method: "PATCH", json: { done: !film.done } });
    film.done ? go("#/worklist") : onward(1);
  }

  async function remove() {
    const warning = el(
      "p",
      "Its reading, pictures and reviews go with it, for good. Results already sent stay in the PACS.",
    );
    if ((await ask(`Delete the film of ${title(film)}?`, warning, ["Keep", "Delete"])) !== "Delete") return;
    await call(`films/${film.id}`, { method: "DELETE" });
    go("#/worklist");
  }

  return {
    back: { keys: ["Escape"], label: "Worklist", does: "Back to the worklist", run: () => go("#/worklist") },
    previous: { keys: ["K", "ArrowLeft"], label: "Previous", does: "Previous film", run: () => onward(-1) },
    next: { keys: ["J", "ArrowRight"], label: "Next", does: "Next film", run: () => onward(1) },
    finish: {
      keys: ["Enter"],
      label: film.done ? "Reopen" : "Done",
      does: film.done ? "Put the film back among those to do" : "Mark as done, and open the next",
      run: finish,
    },
    review: {
      keys: ["R"],
      label: "Review",
      does: "Correct the boxes and the mask",
      run: () => go(`#/review/worklist/${film.id}`),
    },
    course: {
      keys: ["P"],
      label: "All films",
      does: "The patient's films over time",
      run: () => go(`#/patient/${film.id}`),
    },
    remove: { keys: ["Delete"], label: "Delete", does: "Delete the film", run: remove },
  };
}

function panel(detail, course, actions) {
  const { film, reading } = detail;
  const heading = el(
    "section",
    el("h1", title(film)),
    el("p.muted", joined(particulars(film), whenTaken(film), film.view)),
  );
  const about = joined(
    reading?.model && `Model ${reading.model}`,
    reading?.explanation?.in_lungs != null &&
      `${percent(reading.explanation.in_lungs)} of the heat map lies in the lungs`,
  );
  const origin = el("section", el("p.muted", about), commandButton(actions.remove, ".danger"));
  return el(
    "aside.panel",
    el(
      "nav",
      [actions.back, actions.previous, actions.next].map((each) => commandButton(each, ".quiet")),
    ),
    el(
      ".sections",
      heading,
      findings(detail),
      overTime(film, course, actions.course),
      lesions(detail),
      origin,
    ),
    el("footer", reading?.width && commandButton(actions.review), commandButton(actions.finish, ".primary")),
  );
}

function overTime(film, course, open) {
  const count = course.steps.length + course.undated.length;
  const step = course.steps.find((each) => each.film.id === film.id);
  if (count < 2) return null;
  return section(
    `Over time, ${plural(count, "film")}`,
    step && chart(course, film.id, { width: 300, height: 92 }),
    el(".row", step && change(step), commandButton(open, ".quiet")),
  );
}
