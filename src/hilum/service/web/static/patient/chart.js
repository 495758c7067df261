// Lung involvement against time.

import { svg } from "../app/dom.js";
import { whenTaken } from "../app/film.js";

const MARGIN = { left: 40, right: 22, top: 10, bottom: 22 };

/** Each point leads to its film, and that of film `current` is ringed. Null if fewer than two were measured. */
export function chart({ steps, line: means, ticks }, current, { width, height }) {
  const measured = steps.filter(({ film }) => film.involved != null);
  if (measured.length < 2) return null;
  const small = height < 150;
  const x = (day) =>
    MARGIN.left + ((day - ticks[0]) / (ticks.at(-1) - ticks[0])) * (width - MARGIN.left - MARGIN.right);
  const y = (share) => MARGIN.top + (1 - share) * (height - MARGIN.top - MARGIN.bottom);
  const line = means.map(([day, share]) => `${x(day)},${y(share)}`).join(" ");

  const rule = (share) => [
    svg("line", { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(share), y2: y(share) }),
    svg("text", { x: MARGIN.left - 8, y: y(share) + 4, "text-anchor": "end" }, `${100 * share}%`),
  ];
  const tick = (day) => svg("text", { x: x(day), y: height - 4, "text-anchor": "middle" }, `day ${day}`);
  const point = ({ day, film }) => {
    const centre = { cx: x(day), cy: y(film.involved) };
    return svg(
      "a",
      { href: `#/film/${film.id}` },
      svg("title", `${whenTaken(film)}: ${film.involved_percent}`),
      svg(`circle.reach.${film.id === current ? "current" : ""}`, { ...centre, r: small ? 6 : 10 }),
      svg("circle.point", { ...centre, r: small ? 2.5 : 4 }),
    );
  };
  return svg(
    "svg.chart",
    { viewBox: `0 0 ${width} ${height}`, "aria-label": "Opaque share of the lungs over time" },
    (small ? [0, 0.5, 1] : [0, 0.25, 0.5, 0.75, 1]).map(rule),
    (small ? [ticks[0], ticks.at(-1)] : ticks).map(tick),
    svg("polygon", { points: `${x(measured[0].day)},${y(0)} ${line} ${x(measured.at(-1).day)},${y(0)}` }),
    svg("polyline", { points: line }),
    measured.map(point),
  );
}
