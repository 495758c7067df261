// Every saved version of a film's marks, with who saved it and when, and restoring one.

import { get } from "../app/api.js";
import { button, el, fill } from "../app/dom.js";
import { ask, notify } from "../app/notices.js";
import { capital, joined, moment, plural } from "../app/words.js";
import { marksOf } from "./marks.js";

/** Restoring is an edit like any other: it makes a new version, and can be undone. */
export async function showHistory(findings) {
  const { autosave } = findings;
  await autosave.save();
  const versions = await get(`${autosave.path}/versions`, autosave.query);
  const list = el(".versions");
  const line = ({ version, rater, saved, done, summary }) =>
    el(
      ".version",
      el("p", joined(`${version}`, rater, moment(saved), done && "Done"), el("small", capital(summary))),
      version === autosave.version
        ? el("span.muted", "Shown")
        : el("button", { value: version, "aria-label": `Restore version ${version}` }, "Restore"),
    );
  // Each stroke is a version, so at first only those are listed with which somebody stopped.
  const isLast = ({ rater, done }, index) =>
    rater !== versions[index - 1]?.rater || done !== versions[index - 1].done;
  const showAll = () => fill(list, versions.map(line));
  const all =
    !versions.every(isLast) &&
    button(".quiet", { onclick: showAll }, `Show all ${plural(versions.length, "version")}`);
  fill(
    list,
    versions.filter(isLast).map(line),
    all,
    !versions.length && el("p.muted", "Nothing has been saved yet."),
  );
  const answer = ask("History", list, ["Close"]);
  list.closest("form").querySelector(".primary").focus();
  const version = Number(await answer);
  if (!version) return;
  const film = await get(autosave.path, { ...autosave.query, version });
  film.findings.forEach((each) => findings.include(each));
  autosave.change(marksOf(film));
  notify(`version ${version}, by ${film.rater}, is restored`);
}
