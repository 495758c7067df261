// Findings drawn over a film.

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

  context.font = "12px system-ui, sans-serif";
  const span = (text) => context.measureText(text).width + 10;
  const labels = words.map((_, last) => words.slice(0, last + 1).join(" "));
  const label = labels.findLast((text) => chosen || span(text) <= width) ?? labels[0];
  const top = y < 22 || (crowded && !chosen && height > 40) ? y + 1 : y - 20;
  context.fillStyle = chosen ? colour(ink) : "#000b";
  context.fillRect(x, top, span(label), 18);
  context.fillStyle = chosen ? "#000" : colour(ink);
  context.fillText(label, x + 5, top + 9.5);
}
