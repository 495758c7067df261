// A reading beside its film: what was found first, and the rest on request.

import { el, meter, section } from "../app/dom.js";
import { badge } from "../app/film.js";
import { capital, joined, plural, sentence } from "../app/words.js";

const MOST_DESCRIBED = 2; // the list of lesions has the sites of more

export function findings({ film, reading, words }) {
  if (reading?.status !== "ok")
    return el("section", badge(film), el("p", sentence(film.reason ?? film.verdict)));
  return [summary(film, reading, words), words.zones && severity(film, words.zones), words.heads.map(head)];
}

export function lesions({ words }) {
  return words?.lesions.length > 0 && section("Lesions", el("ol.lesions", words.lesions.map(lesion)));
}

function summary(film, { corrections }, { decided, appearance, ratio, masks }) {
  const leading = decided.filter(({ lead }) => lead);
  const others = decided.filter(({ lead }) => !lead);
  const rest = `${plural(others.length, others.length < decided.length ? "other finding" : "finding")} looked for`;
  return el(
    "section",
    badge(film),
    el("p.verdict", film.verdict),
    film.outcome === "negative" && el("p.muted", film.looked_for),
    leading.map((each) => found(each, leading.length <= MOST_DESCRIBED)),
    [appearance, ratio].map((text) => text && el("p", text)),
    corrections && el("p.caution", `To be read, the film was ${corrections.join(" and ")}.`),
    others.length > 0 && el("details.others", el("summary", rest), others.map(scale)),
    masks.length > 0 &&
      el(
        ".legend",
        masks.map(({ label, colour }) => el("span", swatch(colour), label)),
      ),
  );
}

function found(finding, described) {
  const { description, doubt } = finding;
  return el(
    ".finding",
    scale(finding),
    described && description && el("small", description),
    doubt && el("small.caution", sentence(doubt)),
  );
}

/** A finding's probability, with a tick at its threshold. */
function scale({ label, decision, priority, probability, threshold }) {
  const tick = threshold && el("i", { "--share": threshold.share, title: `Threshold ${threshold.percent}` });
  return el(
    `.measure.${priority}`,
    el("span", { title: label }, capital(decision === "uncertain" ? `possible ${label}` : label)),
    el(".scale", meter(probability?.share ?? 0), tick),
    probability?.percent,
  );
}

function swatch(colour) {
  return el("i.swatch", { "--tone": colour });
}

/** The zones lie as on the film, with the patient's right on the left. */
function severity({ involved_percent, extent }, zones) {
  const zone = (side, level) => {
    const { share = 0, percent = "–" } = zones[`${side}_${level}`] ?? {};
    return el(`td.${side}`, { "--share": share, title: `${capital(side)} ${level} zone` }, percent);
  };
  const rows = ["upper", "middle", "lower"].map((level) =>
    el(`tr.${level}`, zone("right", level), zone("left", level)),
  );
  const numbers = el(
    "div",
    involved_percent && el(".big-number", el("b", involved_percent), "of the lungs"),
    extent != null && el(".big-number", el("b", `${extent} / 8`), "extent"),
  );
  const sides = el("tr", el("th", "Right"), el("th", "Left"));
  const lungs =
    Object.keys(zones).length > 0 &&
    el("table.zones", { "aria-label": "Opaque share of each zone" }, sides, rows);
  return section("Severity", el(".severity", numbers, lungs));
}

function head({ name, likeliest, probabilities, percents }) {
  const line = ([label, share]) =>
    el(
      `.measure.${label === likeliest ? "likeliest" : ""}`,
      el("span", capital(label)),
      meter(share),
      percents[label],
    );
  return section(name, el(".classes", Object.entries(probabilities).map(line)));
}

function lesion({ name, colour, score, site, particulars }) {
  return el(
    "li",
    { "--tone": colour },
    joined(capital(name), site),
    el("small", joined(...particulars, `score ${score}`)),
  );
}
