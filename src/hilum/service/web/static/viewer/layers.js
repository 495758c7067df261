// Findings drawn over a film.

const FONT = "12px system-ui, sans-serif";
const LABEL_HEIGHT = 18;

/** The colour of a variable of the style sheet, such as `boxes`. One such as `#aabbcc` is its own. */
export function colour(name) {
  if (name.startsWith("#")) return name;
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** Closed outlines in the film's pixels, with lines that keep their width at any zoom. */
export function drawOutlines(context, stage, outlines, name, tint = 0) {
  const [onFilm, path] = [new Path2D(), new Path2D()];
  for (const outline of outlines) {
    outline.forEach(([x, y], index) => (index ? onFilm.lineTo(x, y) : onFilm.moveTo(x, y)));
    onFilm.closePath();
  }
  path.addPath(onFilm, stage.matrix);
  Object.assign(context, {
    strokeStyle: colour(name),
    fillStyle: colour(name),
    lineWidth: 1.25,
    lineJoin: "round",
  });
  context.stroke(path);
  context.globalAlpha = tint;
  context.fill(path, "evenodd");
  context.globalAlpha = 1;
}

/** A measured width, between two points of the film, with an optional `label` above its middle. */
export function drawWidth(context, stage, line, ink, label) {
  const [x, y, width, height] = stage.onScreen(line);
  const [across, down] = width > height ? [0, 5] : [5, 0];
  const path = new Path2D(`M${x} ${y}l${width} ${height}`);
  for (const [endX, endY] of [
    [x, y],
    [x + width, y + height],
  ])
    path.addPath(new Path2D(`M${endX - across} ${endY - down}l${2 * across} ${2 * down}`));
  Object.assign(context, { strokeStyle: colour(ink), lineWidth: 1.25, font: FONT, textBaseline: "middle" });
  context.stroke(path);
  if (!label) return;
  const left = x + (width - span(context, label)) / 2;
  drawLabel(context, stage, label, left, y + height / 2 - 22, "#000b", colour(ink));
}

function span(context, text) {
  return context.measureText(text).width + 10;
}

/** A label that would cover an earlier one goes below it. */
function drawLabel(context, { labels }, text, x, y, ground, ink) {
  const width = span(context, text);
  const covers = (other) =>
    x < other.x + other.width && other.x < x + width && Math.abs(y - other.y) < LABEL_HEIGHT;
  for (let other; (other = labels.find(covers));) y = other.y + LABEL_HEIGHT + 1;
  labels.push({ x, y, width });
  context.fillStyle = ground;
  context.fillRect(x, y, width, LABEL_HEIGHT);
  context.fillStyle = ink;
  context.fillText(text, x + 5, y + 9.5);
}

/**
 * `words` label the box, but only as many as fit its width unless it is `chosen`. Where boxes are `crowded`,
 * a label above one would lie in another, so it goes inside.
 */
export function drawBox(context, stage, box, words, { ink = "boxes", dashed, chosen, crowded } = {}) {
  const [x, y, width, height] = stage.onScreen(box);
  Object.assign(context, {
    strokeStyle: colour(ink),
    lineWidth: chosen ? 2.25 : 1.25,
    textBaseline: "middle",
  });
  context.setLineDash(dashed ? [7, 5] : []);
  context.strokeRect(x, y, width, height);

  context.font = FONT;
  const labels = words.map((_, last) => words.slice(0, last + 1).join(" "));
  const label = labels.findLast((text) => chosen || span(context, text) <= width) ?? labels[0];
  const top = y < 22 || (crowded && !chosen && height > 40) ? y + 1 : y - 20;
  drawLabel(context, stage, label, x, top, ...(chosen ? [colour(ink), "#000"] : ["#000b", colour(ink)]));
}
