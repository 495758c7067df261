// The films to review, or those of a reader study, and their export.

import { address, get } from "../app/api.js";
import { button, el, fill, meter } from "../app/dom.js";
import { commandButton, useCommands } from "../app/keys.js";
import { PAGE, pager } from "../app/pager.js";
import { capital, fileName, joined, plural } from "../app/words.js";
import { changeRater, knownRater, rater } from "./rater.js";

const STATES = { new: "To do", started: "Started", done: "Done" };

export async function queueScreen({ session, signal }, source = session.manifest ? "manifest" : "worklist") {
  const study = source === "study";
  const base = study ? "study" : `review/${source}`;
  const screen = el(".page.queue");

  async function show(offset = 0) {
    const name = study ? await rater() : knownRater();
    const queue = await get(`${base}/films`, { offset, limit: PAGE, rater: study ? name : null });
    const start = {
      keys: ["Enter"],
      label: queue.done ? "Continue" : "Start",
      does: "Open the first film that is not done",
      run: () => queue.next_open && (location.hash = `#/${base}/${queue.next_open}`),
    };
    useCommands([start], signal);
    const rename =
      name != null &&
      button(".quiet", { onclick: () => changeRater().then(() => show()) }, `Reading as ${name}`);
    const progress = el(
      ".measure",
      meter(queue.done / (queue.total || 1)),
      `${queue.done.toLocaleString()} of ${plural(queue.total, "film")} done`,
    );
    fill(
      screen,
      el(
        "header",
        el("h1", study ? "Reader study" : "Review"),
        study
          ? el("span.muted", "Blinded: nothing from the model is shown")
          : session.manifest && sources(source),
        rename,
      ),
      el(
        ".card.row",
        progress,
        exports(base, queue, study),
        queue.next_open && commandButton(start, ".primary"),
      ),
      queue.total ? table(base, queue.films, study) : el("p.empty", "There are no films yet."),
      pager(offset, queue.total, show),
    );
  }

  await show();
  return screen;
}

/** Only a manifest names its films by path. A patient's id may hold a slash too. */
export function shortName(base, name) {
  return base === "review/manifest" ? fileName(name) : name;
}

function sources(current) {
  const link = ([source, label]) =>
    el("a.button", { href: `#/review/${source}`, "aria-current": source === current }, label);
  return el(".group", Object.entries({ manifest: "Manifest", worklist: "Worklist" }).map(link));
}

/** A study's export names the files and holds everyone's answers, so a rater is offered it only at the end. */
function exports(base, { done, begun, total }, study) {
  const link = (label, query) =>
    el("a.button", { href: address(`${base}/export`, query), download: "" }, label);
  if (study) return done > 0 && done === total && link("Export all ratings");
  return [done > 0 && link("Export those done", { only_done: true }), begun > 0 && link("Export all")];
}

function table(base, films, study) {
  const line = ({ key, name, note, state, rater }) => {
    const href = `#/${base}/${key}`;
    const short = shortName(base, name);
    const about = joined(capital(note ?? ""), name.slice(0, -short.length));
    return el(
      "tr",
      { onclick: () => (location.hash = href) },
      el("td", el(`span.badge.${state}`, STATES[state])),
      el("td.name", el("a", { href }, short), el("small", about)),
      !study && el("td.muted", rater),
    );
  };
  return el(
    "table",
    el("thead", el("tr", el("th", "State"), el("th", "Film"), !study && el("th", "Last saved by"))),
    el("tbody", films.map(line)),
  );
}
