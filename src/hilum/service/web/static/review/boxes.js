// The boxes: their layer, and the tool that draws, moves and resizes them.

import { colour, drawBox } from "../viewer/layers.js";

const GRIP = matchMedia("(pointer: coarse)").matches ? 18 : 8; // screen pixels
const LEAST_DRAG = 4;

export class BoxEditor {
  /** The index of the selected box, or -1. */
  selected = -1;
  onselect = () => {};
  #dragged = null;

  constructor(stage, draft, type) {
    Object.assign(this, { stage, draft, type });
    this.tool = {
      cursor: "crosshair",
      start: (point) => this.#start(point),
      hover: (point) => (this.tool.cursor = point && this.#hit(point) ? "move" : "crosshair"),
    };
  }

  get boxes() {
    return this.draft.marks.boxes ?? [];
  }

  get current() {
    return this.boxes[this.selected];
  }

  select(index) {
    this.selected = index;
    this.onselect();
  }

  /** Whatever a person accepts or changes is theirs, and no longer has the model's score. */
  confirmed(box) {
    return box.origin === "person" ? box : { ...box, origin: "person", score: null, rater: this.draft.rater };
  }

  /** Accept the selected box, or the first proposal, and select the next proposal. */
  accept() {
    const nextProposal = () => this.boxes.findIndex(({ origin }) => origin !== "person");
    if (!this.current) this.selected = nextProposal();
    if (this.current)
      this.draft.change({ boxes: this.boxes.with(this.selected, this.confirmed(this.current)) });
    this.select(nextProposal());
  }

  retype(type) {
    this.type = type;
    this.current ? this.#edit({ type }) : this.onselect();
  }

  remove() {
    if (!this.current) return;
    this.draft.change({ boxes: this.boxes.toSpliced(this.selected, 1) });
    this.select(-1);
  }

  addInMiddle() {
    const { width, height } = this.stage;
    this.#add([0.4 * width, 0.4 * height, 0.6 * width, 0.6 * height]);
  }

  /** Move the selected box in a direction on the screen, or with `resize` grow or shrink it about its middle. */
  nudge(x, y, resize) {
    if (!this.current) return;
    const [from, to] = [
      { x: 0, y: 0 },
      { x: 4 * x, y: 4 * y },
    ].map((point) => this.stage.onFilm(point));
    const [across, down] = [to.x - from.x, to.y - from.y];
    const grow = [across, down].map((step) => Math.abs(step) * (x + y));
    const [x0, y0, x1, y1] = this.current.box;
    const box = resize
      ? this.#clipped([x0 - grow[0], y0 - grow[1], x1 + grow[0], y1 + grow[1]])
      : this.#shifted(this.current.box, across, down);
    if (this.#isSizeable(box)) this.#edit({ box });
  }

  draw(context) {
    const drawOne = ({ box, type, origin }, index) => {
      const [chosen, dashed] = [index === this.selected, origin !== "person"];
      const style = { chosen, dashed, crowded: true, ink: dashed ? "boxes" : "confirmed" };
      drawBox(context, this.stage, box, [index + 1, type], style);
      if (chosen) drawGrips(context, this.stage.onScreen(box), style.ink);
    };
    this.boxes.forEach((each, index) => index === this.selected || drawOne(each, index));
    if (this.current) drawOne({ ...this.current, box: this.#dragged ?? this.current.box }, this.selected);
    else if (this.#dragged) drawBox(context, this.stage, this.#dragged, [this.type], { ink: "confirmed" });
  }

  #edit(changes) {
    const box = this.confirmed({ ...this.current, ...changes, origin: null });
    this.draft.change({ boxes: this.boxes.with(this.selected, box) });
  }

  #add(box) {
    this.selected = this.boxes.length;
    this.draft.change({ boxes: [...this.boxes, this.confirmed({ box, type: this.type })] });
  }

  /**
   * The box at a point, and which of its sides a drag would move: those under the point, or all from inside.
   * Only the selected box is taken from inside, so that a box can be drawn within another.
   */
  #hit(point) {
    const { x, y } = this.stage.onFilm(point);
    const grip = GRIP / this.stage.scale;
    for (const index of [this.selected, ...this.boxes.keys()]) {
      const box = this.boxes[index]?.box;
      if (!box || !contains(box, x, y, grip)) continue;
      const reach = [0, 1].map((axis) => Math.min(grip, (box[axis + 2] - box[axis]) / 3));
      const sides = [
        x < box[0] + reach[0],
        y < box[1] + reach[1],
        x > box[2] - reach[0],
        y > box[3] - reach[1],
      ];
      if (sides.some(Boolean) || index === this.selected) return { index, sides };
    }
    return null;
  }

  #start(point) {
    const [hit, from] = [this.#hit(point), this.stage.onFilm(point)];
    this.select(hit?.index ?? -1);
    const original = this.current?.box;
    const move = (to) => {
      if (!this.#dragged && Math.hypot(to.x - point.x, to.y - point.y) < LEAST_DRAG) return;
      const { x, y } = this.stage.onFilm(to);
      const pulled = () =>
        original.map((side, index) => side + hit.sides[index] * (index % 2 ? y - from.y : x - from.x));
      if (!hit) this.#dragged = this.#clipped(ordered([from.x, from.y, x, y]));
      else if (hit.sides.some(Boolean)) this.#dragged = this.#clipped(ordered(pulled()));
      else this.#dragged = this.#shifted(original, x - from.x, y - from.y);
      this.stage.redraw();
    };
    const cancel = () => {
      this.#dragged = null;
      this.stage.redraw();
    };
    const end = () => {
      const box = this.#dragged;
      cancel();
      if (box && this.#isSizeable(box)) hit ? this.current && this.#edit({ box }) : this.#add(box);
      else if (!hit) this.select(this.#smallestAt(from));
    };
    return { move, end, cancel };
  }

  #smallestAt({ x, y }) {
    const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
    const around = this.boxes.filter(({ box }) => contains(box, x, y, 0));
    return this.boxes.indexOf(around.sort((a, b) => area(a) - area(b))[0]);
  }

  #isSizeable([x0, y0, x1, y1]) {
    return Math.min(x1 - x0, y1 - y0) >= Math.max(1, LEAST_DRAG / this.stage.scale);
  }

  #clipped(box) {
    const { width, height } = this.stage;
    return box.map(
      (side, index) => Math.round(10 * Math.min(Math.max(side, 0), index % 2 ? height : width)) / 10,
    );
  }

  #shifted([x0, y0, x1, y1], across, down) {
    const x = Math.min(Math.max(across, -x0), this.stage.width - x1);
    const y = Math.min(Math.max(down, -y0), this.stage.height - y1);
    return this.#clipped([x0 + x, y0 + y, x1 + x, y1 + y]);
  }
}

function contains([x0, y0, x1, y1], x, y, margin) {
  return x > x0 - margin && x < x1 + margin && y > y0 - margin && y < y1 + margin;
}

function ordered([x0, y0, x1, y1]) {
  return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
}

function drawGrips(context, [x, y, width, height], ink) {
  context.fillStyle = colour(ink);
  for (const across of [0, width])
    for (const down of [0, height]) context.fillRect(x + across - 3.5, y + down - 3.5, 7, 7);
}
