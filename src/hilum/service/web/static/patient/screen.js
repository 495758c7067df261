// A patient's films over time. The address names one of the films, never the patient.

import { address, get } from "../app/api.js";
import { el } from "../app/dom.js";
import { badge, change, title, whenTaken } from "../app/film.js";
import { commandButton, useCommands } from "../app/keys.js";
import { joined, percent, plural } from "../app/words.js";
import { chart } from "./chart.js";

export async function patientScreen({ signal }, id) {
  const course = await get(`films/${id}/course`);
  const steps = [...course.steps, ...course.undated.map((film) => ({ film }))];
  const { film } = steps.find((step) => step.film.id === Number(id));
  const latest = course.steps.findLast((step) => step.film.involved != null);
  const back = {
    keys: ["Escape"],
    label: "Back to the film",
    does: "Back to the film",
    run: () => (location.hash = `#/film/${id}`),
  };
  useCommands([back], signal);

  const about = joined(film.patient_id !== title(film) && film.patient_id, plural(steps.length, "film"));
  const drawn = chart(course, film.id, { width: Math.min(innerWidth, 1400) - 90, height: 230 });
  return el(
    ".page",
    el("header", el("h1", title(film)), el("span.muted", about), commandButton(back)),
    el(
      ".card",
      latest &&
        el(
          ".row",
          el(".figure", el("b", percent(latest.film.involved)), "of the lungs on the latest film"),
          change(latest),
        ),
      drawn ?? el("p.muted", "A chart needs two dated films that were read."),
    ),
    el(
      ".films",
      steps.map((step) => card(step, film.id)),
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
    el(
      ".row",
      el("b", step.day == null ? "Undated" : `Day ${Math.round(step.day)}`),
      film.involved != null && el("b", percent(film.involved)),
    ),
    el("small", joined(whenTaken(film), film.view)),
    badge(film),
    change(step),
  );
}
