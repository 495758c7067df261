// The worklist, which keeps itself up to date.

import { watch } from "../app/api.js";
import { el, fill, meter } from "../app/dom.js";
import { badge, particulars, title, whenTaken } from "../app/film.js";
import { commandButton, useCommands } from "../app/keys.js";
import { PAGE, pager } from "../app/pager.js";
import { capital, joined, moment, percent } from "../app/words.js";
import { chosen, filterBar, query } from "./filters.js";
import { filePicker, takeDrops, uploads } from "./upload.js";

let listed = [];
let marked = null;

/** The id `steps` after a film's, in the worklist as it was last seen. */
export function neighbour(id, steps) {
  const index = listed.indexOf(id);
  return index < 0 ? undefined : listed[index + steps];
}

export function mark(id) {
  marked = id;
}

export async function worklistScreen({ session, signal }) {
  const list = el(".list");
  const live = el("span.live");
  const picker = filePicker(session.max_upload);
  const filters = filterBar(() => refresh());
  const refresh = watch(
    "films",
    () => ({ ...query(), limit: PAGE }),
    show,
    signal,
    (trouble) => {
      live.textContent = trouble ? `Not updating: ${trouble.message}` : "Live";
      live.classList.toggle("trouble", Boolean(trouble));
    },
  );

  function show({ films, total, counts }) {
    if (chosen.offset && !films.length) return turnTo(0);
    listed = films.map(({ id }) => id);
    filters.showCounts(counts);
    const nothing = Object.values(counts).some(Boolean)
      ? "No film matches."
      : "No films here. Drop some, or send them from a PACS.";
    fill(list, films.length ? table(films) : el("p.empty", nothing), pager(chosen.offset, total, turnTo));
  }

  function turnTo(offset) {
    chosen.offset = offset;
    refresh();
  }

  function move(steps) {
    marked = listed.includes(marked) ? (neighbour(marked, steps) ?? marked) : listed[0];
    list
      .querySelectorAll("tbody tr")
      .forEach((row, index) => row.classList.toggle("marked", listed[index] === marked));
    list.querySelector(".marked")?.scrollIntoView({ block: "nearest" });
  }

  const add = {
    keys: ["U"],
    label: "Add films",
    does: "Choose films to read",
    run: () => picker.click(),
  };
  useCommands(
    [
      { keys: ["J", "ArrowDown"], does: "Next film", run: () => move(1) },
      { keys: ["K", "ArrowUp"], does: "Previous film", run: () => move(-1) },
      {
        keys: ["Enter"],
        does: "Open the film",
        run: () => listed.length && open(listed.includes(marked) ? marked : listed[0]),
      },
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

function open(id) {
  location.hash = `#/film/${id}`;
}

function table(films) {
  const head = el(
    "tr",
    el("th", "Reading"),
    el("th", "Patient"),
    el("th.number", "Probability"),
    el("th.wide", "Appearance"),
    el("th", "Lungs involved"),
    el("th.number.wide", "Extent"),
    el("th", "Taken"),
  );
  return el("table", el("thead", head), el("tbody", films.map(line)));
}

function line(film) {
  const found = ["positive", "uncertain", "ok"].includes(film.outcome);
  const findings = film.reason
    ? el("td.muted.reason", { colspan: 4 }, capital(film.reason))
    : [
        el("td.number", film.probability == null ? "" : percent(film.probability)),
        el("td.wide", found && film.grade !== "negative" && capital(film.grade ?? "")),
        el(
          "td",
          found && film.involved != null && el(".measure", meter(film.involved), percent(film.involved)),
        ),
        el("td.number.wide", found && film.extent != null && [`${film.extent}`, el("span.muted", " / 8")]),
      ];
  return el(
    `tr.${film.id === marked ? "marked" : ""}.${film.done ? "done" : ""}`,
    { onclick: () => open(film.id) },
    el("td", badge(film), film.done && el("small", "Done")),
    el("td.name", el("a", { href: `#/film/${film.id}` }, title(film)), el("small", particulars(film))),
    findings,
    el("td.when", joined(whenTaken(film), film.view), el("small", `Arrived ${moment(film.received)}`)),
  );
}
