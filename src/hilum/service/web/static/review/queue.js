// The films to review, or those of a rater's study.

import { get } from "../app/api.js";
import { button, el, fill, meter } from "../app/dom.js";
import { commandButton, useCommands } from "../app/keys.js";
import { notify } from "../app/notices.js";
import { PAGE, pager } from "../app/pager.js";
import { capital, joined, plural, sentence } from "../app/words.js";
import { columnChooser, exportButton } from "./export.js";
import { Navigation, shortName } from "./navigation.js";
import { changeRater, knownRater, rater } from "./rater.js";

const STATES = { new: "To do", started: "Started", done: "Done", set_aside: "Set aside" };

export async function queueScreen({ session, signal }, source = session.manifest ? "manifest" : "worklist") {
  const study = source === "study";
  if (study && !session.blinded) throw new Error("no reader study is running on this server");
  const base = study ? "study" : `review/${source}`;
  const screen = el(".page.queue");
  const navigation = async () => new Navigation(base, await rater(session), signal);
  const mayChoose = source === "manifest" && session.role === "admin";
  const columns = columnChooser(mayChoose ? await get(`${base}/columns`) : []);
  const exporting = (label, only_done) =>
    exportButton(label, base, () => ({ only_done, columns: columns.ticked() }));

  async function start() {
    const queue = await navigation();
    const key = await queue.nextFree();
    key ? queue.go(key) : notify("no film is left that is free to be done");
  }

  async function show(offset = 0) {
    const name = study ? await rater(session) : knownRater(session);
    const queue = await get(`${base}/films`, { offset, limit: PAGE, rater: name });
    const onward = {
      keys: ["Enter"],
      label: queue.done ? "Continue" : "Start",
      does: "Open the first film that is not done, and that nobody else has open",
      run: start,
    };
    const isLeft = queue.total > queue.done + (queue.set_aside ?? 0) + (queue.unusable?.length ?? 0);
    useCommands(isLeft ? [onward] : [], signal);
    const rename = () => changeRater(session).then(() => show());
    const setAside = async (film) => {
      await (await navigation()).setAside(film.key, film.name);
      await show(offset);
    };
    fill(
      screen,
      el(
        "header",
        el("h1", study ? "Reader study" : "Review"),
        study
          ? el("span.muted", "Blinded: nothing from the model is shown")
          : session.manifest && sources(source),
        name && !session.user && button(".quiet", { onclick: rename }, `Reading as ${name}`),
      ),
      el(
        ".card.row",
        progress(queue),
        queue.final && el("p", "You have finished. Thank you. Your answers are final."),
        !study && queue.done > 0 && exporting("Export those done", true),
        !study && queue.begun > 0 && exporting("Export all", false),
        isLeft && commandButton(onward, ".primary"),
      ),
      queue.begun > 0 && columns.element,
      queue.unusable && unusableFilms(queue.unusable, setAside),
      queue.total ? table(base, queue, study) : el("p.empty", "There are no films yet."),
      pager(offset, queue.total, show),
    );
  }

  await show();
  return screen;
}

export function progress({ done, total, set_aside = 0 }) {
  const count = total - set_aside;
  const words = `${done.toLocaleString()} of ${plural(count, "film")} done`;
  return el(".measure", meter(done / (count || 1)), joined(words, set_aside && `${set_aside} set aside`));
}

/** `films` are `{name, problem}`. With `setAside`, each has a button for that. */
export function unusableFilms(films, setAside) {
  const line = (film) =>
    el(
      ".row",
      el("p", film.name, el("small", sentence(film.problem))),
      setAside && button("", { onclick: () => setAside(film) }, "Set aside"),
    );
  return el("section.card.unusable", el("h2", "Films that cannot be opened"), films.map(line));
}

function sources(current) {
  const link = ([source, label]) =>
    el("a.button", { href: `#/review/${source}`, "aria-current": source === current }, label);
  return el(".group", Object.entries({ manifest: "Manifest", worklist: "Worklist" }).map(link));
}

function table(base, { films, final }, study) {
  const line = ({ key, name, note, state, rater, problem, open_by }) => {
    const href = final ? null : `#/${base}/${key}`;
    const short = shortName(base, name);
    const about = joined(
      problem && "Cannot be opened",
      open_by && `${open_by} has it open`,
      capital(note ?? ""),
      name.slice(0, -short.length),
    );
    return el(
      href ? "tr" : "tr.fixed",
      { onclick: href && (() => (location.hash = href)) },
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
