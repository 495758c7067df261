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

/** By the clock of the place where it was taken. A date without a time is stored as midnight, with no offset. */
export function whenTaken({ taken }) {
  if (!taken) return "No date";
  if (taken.endsWith("T00:00:00")) return day(taken);
  const [, local, offset] = /^(.{19})[.\d]*(.*)$/.exec(taken);
  const isOurs = new Date(local).getTime() === new Date(local + offset).getTime();
  return isOurs ? moment(local) : `${moment(local)} UTC${offset.replace("Z", "")}`;
}

/** The film's priority, or why it has none. */
export function badge({ priority, outcome }) {
  return el(`span.badge.${priority ?? outcome}`, capital(priority ?? (outcome === "ok" ? "read" : outcome)));
}

/** Nothing for a first film. A change of under five points gets no colour. */
export function change(step) {
  if (!step.change_in_words) return null;
  const [tone, sign] =
    Math.abs(step.change) < 0.05 ? ["", ""] : step.change > 0 ? ["worse", "▲ "] : ["better", "▼ "];
  return el(`span.change.${tone}`, el("span", { "aria-hidden": true }, sign), capital(step.change_in_words));
}
