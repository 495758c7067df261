// A patient's films over time. The address names one of the films, never the patient.

import { address, get } from "../app/api.js";
import { el } from "../app/dom.js";
import { badge, change, title, whenTaken } from "../app/film.js";
import { commandButton, useCommands } from "../app/keys.js";
import { joined, plural } from "../app/words.js";
import { chart } from "./chart.js";

export async function patientScreen({ signal }, id) {
  const timeline = await get(`films/${id}/course`);
  const steps = [...timeline.steps, ...timeline.undated.map((film) => ({ film }))];
  const { film } = steps.find((step) => step.film.id === Number(id));
  const back = {
    keys: ["Escape"],
    label: "Back to the film",
    does: "Back to the film",
    run: () => (location.hash = `#/film/${id}`),
  };
  useCommands([back], signal);

  const about = joined(film.patient_id !== title(film) && film.patient_id, plural(steps.length, "film"));
  const drawn = chart(timeline, film.id, { width: Math.min(innerWidth, 1400) - 90, height: 230 });
  return el(
    ".page",
    el("header", el("h1", title(film)), el("span.muted", about), commandButton(back)),
    el(
      ".card",
      timeline.summary && el("p.verdict", timeline.summary),
      drawn ?? el("p.muted", "A chart needs two dated films that were read."),
      timeline.notes.map((note) => el("p.caution", note)),
    ),
    el(
      ".films",
      steps.map((step) => card(step, film.id)),
    ),
    [...new Set(steps.map(({ film }) => film.outcome === "negative" && film.looked_for))].map(
      (text) => text && el("p.muted", text),
    ),
  );
}

function card(step, current) {
  const { film } = step;
  const pictured = !["waiting", "skipped", "error"].includes(film.outcome);
  return el(
    "a.card",
    { href: `#/film/${film.id}`, "aria-current": film.id === current },
    pictured
      ? el("img", { src: address(`films/${film.id}/thumbnail.jpg`), alt: "", loading: "lazy" })
      : el(".blank"),
    el(".row", el("b", step.label ?? "Undated"), film.involved != null && el("b", film.involved_percent)),
    el("small", joined(whenTaken(film), film.view)),
    badge(film),
    film.priority && el("span", { title: film.looked_for }, film.verdict),
    change(step),
  );
}
