// The worklist's rows: what was found and its priority, then whose film it is.

import { el } from "../app/dom.js";
import { badge, particulars, title, whenTaken } from "../app/film.js";
import { capital, joined, moment } from "../app/words.js";

export function table(films) {
  const head = el(
    "tr",
    el("th", "Priority"),
    el("th", "Findings"),
    el("th.number", "Extent"),
    el("th.number", "Probability"),
    el("th", "Patient"),
    el("th", "Taken"),
  );
  return el("table", el("thead", head), el("tbody", films.map(row)));
}

function row(film) {
  const address = `#/film/${film.id}`;
  return el(
    `tr.${film.done ? "done" : ""}`,
    { "data-film": film.id, onclick: () => (location.hash = address) },
    el("td", badge(film), film.done && el("small", "Done")),
    film.priority || film.outcome === "ok"
      ? findingCells(film)
      : el("td.found.muted", { colspan: 3 }, el("span", capital(film.reason ?? film.verdict))),
    el("td.name", el("a", { href: address }, title(film)), el("small", particulars(film))),
    el("td.when", joined(whenTaken(film), film.view), el("small", `Arrived ${moment(film.received)}`)),
  );
}

/** Beside the words stand the two numbers by which films of one priority are sorted. */
function findingCells(film) {
  const { findings, verdict, looked_for } = film;
  if (film.outcome === "negative")
    return el("td.found", { colspan: 3, title: looked_for }, el("span", verdict), el("small", looked_for));
  const [likeliest] = findings
    .filter(({ priority }) => priority === film.priority)
    .sort((a, b) => b.probability - a.probability);
  const measured = film.outcome === "ok" || findings.some(({ name }) => name === "pneumonia");
  return [
    el(
      "td.found",
      { title: findings.map(({ label, percent }) => `${capital(label)} ${percent ?? ""}`).join("\n") },
      el("span", verdict),
    ),
    el(
      "td.number",
      measured && film.extent != null && [`${film.extent}`, el("span.muted", " / 8")],
      measured && film.involved != null && el("small", `${film.involved_percent} of lungs`),
    ),
    el("td.number", likeliest?.percent, findings.length > 1 && el("small", likeliest.label)),
  ];
}
