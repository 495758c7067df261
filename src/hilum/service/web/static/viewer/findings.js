// A reading beside its film.

import { el, meter, section } from "../app/dom.js";
import { badge } from "../app/film.js";
import { capital, joined, percent, sentence } from "../app/words.js";

export function findings({ film, reading, words }) {
  if (!reading) return el("section", badge(film), film.reason && el("p", sentence(film.reason)));
  return [
    decision(film, reading, words),
    reading.severity && severity(reading.severity),
    words.heads.map(head),
  ];
}

export function lesions({ reading, words }) {
  const items = reading?.lesions?.map((each, index) => lesion(each, words.sites[index]));
  return items?.length > 0 && section("Lesions", el("ol.lesions", items));
}

function decision(film, { pneumonia, corrections }, words) {
  const scale = pneumonia && [
    el(".figure", el("b", percent(pneumonia.probability)), "probability of pneumonia"),
    el(
      `.scale.${film.outcome}`,
      meter(pneumonia.probability),
      pneumonia.threshold != null &&
        el("i", { "--share": pneumonia.threshold, title: `Threshold ${percent(pneumonia.threshold)}` }),
    ),
  ];
  return el(
    "section",
    badge(film),
    scale,
    el("p", words.findings),
    pneumonia?.doubt && el("p.caution", sentence(pneumonia.doubt)),
    corrections && el("p.caution", `To be read, the film was ${corrections.join(" and ")}.`),
  );
}

/** The zones lie as on the film, with the patient's right on the left. */
function severity({ involved, extent, zones }) {
  const zone = (side, level) => {
    const share = zones[`${side}_${level}`];
    return el(
      `td.${side}`,
      { "--share": share ?? 0, title: `${capital(side)} ${level} zone` },
      share == null ? "–" : percent(share),
    );
  };
  const rows = ["upper", "middle", "lower"].map(
    (level) => zones && el(`tr.${level}`, zone("right", level), zone("left", level)),
  );
  const figures = el(
    "div",
    involved != null && el(".figure", el("b", percent(involved)), "of the lungs"),
    extent != null && el(".figure", el("b", `${extent} / 8`), "extent"),
  );
  const lungs =
    zones &&
    el(
      "table.zones",
      { "aria-label": "Opaque share of each zone" },
      el("tr", el("th", "Right"), el("th", "Left")),
      rows,
    );
  return section("Severity", el(".severity", figures, lungs));
}

function head({ name, likeliest, probabilities }) {
  const line = ([label, share]) =>
    el(
      `.measure.${label === likeliest ? "likeliest" : ""}`,
      el("span", capital(label)),
      meter(share),
      percent(share),
    );
  return section(name, el(".classes", Object.entries(probabilities).map(line)));
}

function lesion({ type, score, place, size_mm }, site) {
  const size = size_mm && `${size_mm.map(Math.round).join(" × ")} mm`;
  return el("li", joined(capital(type), site), el("small", joined(place, size, `score ${score.toFixed(2)}`)));
}
