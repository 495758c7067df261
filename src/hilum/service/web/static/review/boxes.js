// The findings' boxes: their layer, and the tool that draws, moves and resizes those of the selected finding.

import { drawBox } from "../viewer/layers.js";

const GRIP = matchMedia("(pointer: coarse)").matches ? 18 : 8; // screen pixels
const LEAST_DRAG = 4;

export class BoxEditor {
  /** The index of the selected box, or -1. */
  selected = -1;
  onselect = () => {};
  #dragged = null;

  /** `lesionTypes` are the types that a box of pneumonia may have. Any other has its finding's name. */
  constructor(stage, findings, lesionTypes) {
    Object.assign(this, { stage, findings, lesionTypes, lesionType: lesionTypes[0] });
    this.tool = {
      cursor: "crosshair",
      start: (point) => this.#start(point),
      hover: (point) => (this.tool.cursor = point && this.#hit(point) ? "move" : "crosshair"),
    };
  }

  get boxes() {
    return this.findings.marks().boxes ?? [];
  }

  /** Those to choose among, for the selected finding. */
  get types() {
    return this.findings.current.name === "pneumonia" ? this.lesionTypes : [];
  }

  /** That of a new box. */
  get type() {
    return this.types.length ? this.lesionType : this.findings.current.name;
  }

  get current() {
    return this.boxes[this.selected];
  }

  select(index) {
    this.selected = index;
    this.onselect();
  }

  /** A model's box becomes that of the person who accepts it. Any other stays with whoever drew it. */
  confirmed(box) {
    return box.origin === "model" ? this.#own(box) : { ...box, origin: "person" };
  }

  /** Accept the selected box, or the first proposal, and select the next proposal. */
  accept() {
    const nextProposal = () => this.boxes.findIndex(({ origin }) => origin !== "person");
    if (!this.current) this.selected = nextProposal();
    if (this.current)
      this.findings.edit({ boxes: this.boxes.with(this.selected, this.confirmed(this.current)) });
    this.select(nextProposal());
  }

  retype(type) {
    if (!type) return;
    this.lesionType = type;
    this.current ? this.#edit({ type }) : this.onselect();
  }

  remove() {
    if (!this.current) return;
    this.findings.edit({ boxes: this.boxes.toSpliced(this.selected, 1) });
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

  /** The selected finding lies on top, with its boxes numbered as in the panel. A proposal is dashed. */
  draw(context) {
    const { findings, stage } = this;
    const drawOne = ({ colour: ink, label, name }, { box, type, origin }, number, chosen) => {
      const words = [number, name === "pneumonia" && number ? type : label].filter(Boolean);
      drawBox(context, stage, box, words, { ink, chosen, dashed: origin !== "person", crowded: true });
      if (chosen) drawGrips(context, stage.onScreen(box), ink);
    };
    Object.assign(context, { shadowColor: "#000", shadowBlur: 3 }); // a light colour is lost on dense tissue
    for (const [finding, box] of this.#ofOthers()) drawOne(finding, box);
    this.boxes.forEach((box, index) => index === this.selected || drawOne(findings.current, box, index + 1));
    const active = this.current ?? (this.#dragged && { type: this.type, origin: "person" });
    const number = (this.current ? this.selected : this.boxes.length) + 1;
    if (active) drawOne(findings.current, { ...active, box: this.#dragged ?? active.box }, number, true);
  }

  #ofOthers() {
    const { findings } = this;
    const others = findings.listed.filter((each) => each !== findings.current);
    return others.flatMap((finding) => (findings.marks(finding).boxes ?? []).map((box) => [finding, box]));
  }

  #own({ box, type }) {
    return { box, type, origin: "person", score: null, rater: this.findings.autosave.rater };
  }

  #edit(changes) {
    this.findings.edit({ boxes: this.boxes.with(this.selected, this.#own({ ...this.current, ...changes })) });
  }

  #add(box) {
    this.selected = this.boxes.length;
    this.findings.edit({ boxes: [...this.boxes, this.#own({ box, type: this.type })] });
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
      else if (!hit) this.#selectAt(from);
    };
    return { move, end, cancel };
  }

  /** Select the smallest box about a point, and its finding. */
  #selectAt({ x, y }) {
    const area = ([, { box }]) => (box[2] - box[0]) * (box[3] - box[1]);
    const all = [...this.boxes.map((box) => [this.findings.current, box]), ...this.#ofOthers()];
    const around = all.filter(([, { box }]) => contains(box, x, y, 0));
    const [finding, box] = around.sort((a, b) => area(a) - area(b))[0] ?? [];
    if (finding) this.findings.choose(finding);
    this.select(this.boxes.indexOf(box));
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
  context.fillStyle = ink;
  for (const across of [0, width])
    for (const down of [0, height]) context.fillRect(x + across - 3.5, y + down - 3.5, 7, 7);
}
