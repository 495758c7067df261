// The worklist, which keeps itself up to date.

import { watch } from "../app/api.js";
import { button, el, fill } from "../app/dom.js";
import { commandButton, useCommands } from "../app/keys.js";
import { PAGE, pager } from "../app/pager.js";
import { chosen, filterBar, isNarrowed, query } from "./filters.js";
import { lastFilm, sawList } from "./sequence.js";
import { table } from "./table.js";
import { filePicker, takeDrops, uploads } from "./upload.js";

export async function worklistScreen({ session, signal }) {
  let [listed, marked, matches, markOnArrival] = [[], lastFilm(), 0, null];
  const list = el(".list", { onfocusin: ({ target }) => markRowOf(target) });
  const live = el("span.live");
  const picker = filePicker(session.max_upload);
  const filters = filterBar(() => refresh());
  const asked = () => ({ ...query(), offset: chosen.offset, limit: PAGE });
  const refresh = watch("films", asked, show, signal, (problem) => {
    live.textContent = problem ? `Not updating: ${problem.message}` : "Live";
    live.classList.toggle("problem", Boolean(problem));
  });

  function show(worklist) {
    const { films, total, counts } = worklist;
    if (chosen.offset && !films.length) return turnTo(0);
    const focused = Boolean(list.querySelector("tr:focus-within"));
    [listed, matches] = [films.map(({ id }) => id), total];
    sawList(worklist);
    filters.show(worklist);
    fill(
      list,
      films.length ? table(films) : nothing(counts, filters.widen),
      pager(chosen.offset, total, turnTo),
    );
    if (markOnArrival == null) mark(marked, focused && { preventScroll: true });
    else mark(listed.at(markOnArrival), {});
    markOnArrival = null;
  }

  function turnTo(offset, place = null) {
    [chosen.offset, markOnArrival] = [offset, place];
    refresh();
  }

  /** The highlight and the focus move together, so that Enter opens the highlighted film. */
  function mark(id, focusing) {
    marked = id;
    for (const row of list.querySelectorAll("tbody tr")) row.classList.toggle("marked", filmOf(row) === id);
    if (focusing) list.querySelector(".marked a")?.focus(focusing);
  }

  function markRowOf(element) {
    if (element.closest("tr")) mark(filmOf(element.closest("tr")));
  }

  function move(steps) {
    const index = listed.includes(marked) ? listed.indexOf(marked) + steps : 0;
    if (index < 0 && chosen.offset) turnTo(chosen.offset - PAGE, -1);
    else if (index === PAGE && chosen.offset + PAGE < matches) turnTo(chosen.offset + PAGE, 0);
    else mark(listed[index] ?? marked, {});
  }

  const open = () =>
    listed.length && (location.hash = `#/film/${listed.includes(marked) ? marked : listed[0]}`);
  const add = { keys: ["U"], label: "Add films", does: "Choose films to read", run: () => picker.click() };
  useCommands(
    [
      { keys: ["J", "ArrowDown"], does: "Next film", run: () => move(1) },
      { keys: ["K", "ArrowUp"], does: "Previous film", run: () => move(-1) },
      { keys: ["Enter"], does: "Open the film", run: open },
      { keys: ["/"], does: "Search", run: () => filters.search.select() },
      add,
    ],
    signal,
  );
  const heading = el(
    "header",
    el("h1", "Worklist"),
    live,
    el("span.hint", "Drop films or folders anywhere"),
    commandButton(add, ".primary"),
  );
  const screen = el(".page.worklist", heading, filters.element, picker, uploads, list);
  takeDrops(screen, session.max_upload);
  return screen;
}

function filmOf(row) {
  return Number(row.dataset.film);
}

/** In place of an empty list. */
function nothing(counts, widen) {
  if (isNarrowed())
    return el(
      ".empty",
      "No film matches these filters.",
      button("", { onclick: widen }, "Clear the filters"),
    );
  if (Object.values(counts).some(Boolean)) return el("p.empty", "No film matches.");
  const state = { false: "to do", true: "done" }[query().done] ?? "here";
  return el("p.empty", `No films ${state}. Drop some, or send them from a PACS.`);
}
