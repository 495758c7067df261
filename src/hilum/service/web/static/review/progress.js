// The organiser's page of a reader study: how far each rater has come, and the export.

import { call, get } from "../app/api.js";
import { button, el, fill } from "../app/dom.js";
import { ask } from "../app/notices.js";
import { joined, moment, plural } from "../app/words.js";
import { exportButton } from "./export.js";
import { progress, unusableFilms } from "./queue.js";

export async function progressScreen() {
  const screen = el(".page.queue.progress");

  async function reopen(rater) {
    const explanation = el("p", "They can then change any answer, and must finish their last film again.");
    if ((await ask(`Reopen the study for ${rater}?`, explanation, ["Cancel", "Reopen"])) !== "Reopen") return;
    await call("study/reopen", { method: "POST", json: { rater } });
    await show();
  }

  async function show() {
    const { total, raters, unusable } = await get("study/progress");
    const sum = (field) => raters.reduce((count, each) => count + each[field], 0);
    const finished = `${sum("final")} of ${plural(raters.length, "rater")} finished`;
    const problems = Object.entries(unusable).map(([name, problem]) => ({ name, problem }));
    const headings = ["State", "Rater", "Progress", "Last saved", ""].map((text) => el("th", text));
    fill(
      screen,
      el("header", el("h1", "Progress of the study"), button(".quiet", { onclick: show }, "Refresh")),
      el(
        ".card.row",
        el("p", joined(plural(total, "film"), finished, plural(sum("done"), "rating"))),
        exportButton("Export all ratings", "study"),
      ),
      problems.length > 0 && unusableFilms(problems),
      raters.length
        ? el(
            "table",
            el("thead", el("tr", headings)),
            el(
              "tbody",
              raters.map((each) => line(each, total, reopen)),
            ),
          )
        : el("p.empty", "Nobody has begun yet."),
    );
  }

  await show();
  return screen;
}

function line({ name, done, set_aside, final, last_saved }, total, reopen) {
  const [state, words] = final
    ? ["done", "Finished"]
    : last_saved
      ? ["started", "Started"]
      : ["new", "Not begun"];
  return el(
    "tr.fixed",
    el("td", el(`span.badge.${state}`, words)),
    el("td", name),
    el("td", progress({ done, total, set_aside })),
    el("td.muted", last_saved && moment(last_saved)),
    el("td.number", final && button("", { onclick: () => reopen(name) }, "Reopen")),
  );
}
