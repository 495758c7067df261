// How a film of the worklist is named and labelled on any screen.

import { el } from "./dom.js";
import { capital, day, joined, moment } from "./words.js";

/** A DICOM name is `Family^Given`. A sender's AE title is no name for a film. */
export function title(film) {
  const [family, ...given] = (film.patient_name ?? "").split("^").filter(Boolean);
  const patient = [family, given.join(" ")].filter(Boolean).join(", ");
  return patient || film.patient_id || (film.origin === "upload" && film.name) || `Film ${film.id}`;
}

export function particulars(film) {
  const source = film.origin === "dicom" && film.name ? `From ${film.name}` : film.name;
  return joined(...[film.patient_id, film.accession, source].filter((text) => text !== title(film)));
}

/** A date without a time is stored as midnight. */
export function whenTaken({ taken }) {
  return taken ? (taken.endsWith("T00:00:00") ? day : moment)(taken) : "No date";
}

export function badge(film) {
  return el(`span.badge.${film.outcome}`, film.verdict);
}

/** Nothing for a first film. A change of under five points gets no colour. */
export function change(step) {
  if (!step.change_in_words) return null;
  const [tone, sign] =
    Math.abs(step.change) < 0.05 ? ["", ""] : step.change > 0 ? ["worse", "▲ "] : ["better", "▼ "];
  return el(`span.change.${tone}`, el("span", { "aria-hidden": true }, sign), capital(step.change_in_words));
}
