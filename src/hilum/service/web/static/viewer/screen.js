// A film of the worklist with its reading.

import { get, watch } from "../app/api.js";
import { el, fill, section } from "../app/dom.js";
import { change, particulars, title, whenTaken } from "../app/film.js";
import { markWhenSeen } from "../app/finishing.js";
import { commandButton, useCommands } from "../app/keys.js";
import { failure } from "../app/notices.js";
import { joined, plural } from "../app/words.js";
import { chart } from "../patient/chart.js";
import { sawFilm, watchArrivals } from "../worklist/sequence.js";
import { actionsOn } from "./actions.js";
import { Controls } from "./controls.js";
import { findings, lesions } from "./findings.js";
import { overlaysOf } from "./overlays.js";
import { loadPicture } from "./picture.js";
import { Stage } from "./stage.js";

export async function filmScreen(context, id) {
  const { signal } = context;
  const path = `films/${id}`;
  const picture = loadPicture(`${path}/pixels`).catch((error) => error);
  const screen = el(".viewer");
  const arrivals = el(".arrivals", { role: "alert" });

  async function show(detail) {
    const [timeline, view] = await Promise.all([
      get(`${path}/course`),
      viewOf(path, detail, await picture, signal),
    ]);
    if (signal.aborted) return;
    const actions = actionsOn(detail.film, view, context);
    useCommands([...Object.values(actions).filter(Boolean), ...view.commands], signal);
    view.surface.append(arrivals);
    fill(screen, view.element, panel(detail, timeline, actions));
    if (detail.film.outcome !== "waiting") sawFilm(detail.film.id);
  }

  const detail = await get(path);
  await show(detail);
  if (detail.film.outcome === "waiting") whenRead(path, show, signal);
  watchArrivals(id, (arrived) => fill(arrivals, announce(arrived)), signal);
  addEventListener("film-changed", async () => show(await get(path)), { signal });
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

function announce(arrived) {
  if (!arrived.length) return null;
  const [{ film }] = arrived;
  const others = arrived.length > 1 && `${arrived.length - 1} more`;
  const words = joined(`New ${film.priority} film: ${film.verdict}`, others);
  return el(`a.${film.priority}`, { href: `#/film/${film.id}` }, words);
}

/** The film under its layers and tools. `surface` is the part that is not the tools. */
async function viewOf(path, detail, picture, signal) {
  if (picture instanceof Error) return failedView(picture, signal);
  const { reading, turns, mirrored, inverted } = detail;
  const { width, height } = reading?.width ? reading : picture.canvas;
  const stage = new Stage(picture, { width, height, turns, mirrored, inverted }, signal);
  const layers = reading?.status === "ok" ? await overlaysOf(path, detail, stage) : [];
  const controls = new Controls(stage, { layers });
  return {
    element: el(".view", controls.element, stage.element),
    surface: stage.element,
    commands: controls.commands,
    get seen() {
      return stage.seen;
    },
  };
}

function failedView(error, signal) {
  const element = el(".stage", failure(error));
  markWhenSeen(element, signal);
  return {
    element,
    surface: element,
    commands: [],
    failed: true,
    get seen() {
      return element.classList.contains("seen");
    },
  };
}

function panel(detail, timeline, actions) {
  const { film, reading, words } = detail;
  const heading = el(
    "section",
    el("h1", title(film)),
    el("p.muted", joined(particulars(film), whenTaken(film), film.view)),
  );
  const origin = el(
    "section",
    el("p.muted", joined(reading?.model && `Model ${reading.model}`, film.scanner, words?.heat)),
    actions.remove && commandButton(actions.remove, ".danger"),
  );
  const moves = [actions.back, actions.previous, actions.next].map((each) => commandButton(each, ".quiet"));
  const last = film.done
    ? [commandButton(actions.reopen), el("span.badge.done", "Done")]
    : commandButton(actions.finish, ".primary");
  return el(
    "aside.panel",
    el("nav", moves),
    el(
      ".sections",
      heading,
      findings(detail),
      overTime(film, timeline, actions.timeline),
      lesions(detail),
      origin,
    ),
    el("footer", reading?.width && commandButton(actions.review), last),
  );
}

function overTime(film, timeline, open) {
  const count = timeline.steps.length + timeline.undated.length;
  const step = timeline.steps.find((each) => each.film.id === film.id);
  if (count < 2 && !timeline.notes.length) return null;
  return section(
    `Over time, ${plural(count, "film")}`,
    step && chart(timeline, film.id, { width: 300, height: 92 }),
    timeline.notes.map((note) => el("p.muted", note)),
    count > 1 && el(".row", step && change(step), commandButton(open, ".quiet")),
  );
}
