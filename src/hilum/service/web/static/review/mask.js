// The findings' masks: their layer, and the brush and the eraser for the selected finding.

import { decode, encode, isPainted } from "./runs.js";

export const [LEAST_RADIUS, MOST_RADIUS] = [2, 160];
let radius = 22; // screen pixels, from film to film

/** One finding's mask as a canvas in its colour. */
class MaskPicture {
  shown;

  constructor({ width, height }, colour) {
    this.image = new ImageData(width, height);
    this.pixels = new Uint32Array(this.image.data.buffer);
    this.canvas = Object.assign(document.createElement("canvas"), { width, height });
    const bytes = colour.match(/\w\w/g).map((hex) => parseInt(hex, 16));
    [this.ink] = new Uint32Array(Uint8Array.of(...bytes, 255).buffer);
  }

  load(mask) {
    if (this.shown === mask) return;
    decode((this.shown = mask), this.pixels, this.ink);
    this.paint();
  }

  paint() {
    this.canvas.getContext("2d").putImageData(this.image, 0, 0);
  }

  /** Fill an ellipse about `x, y` whose half axes are `across` and `down`. */
  dab(x, y, across, down, ink) {
    const { width, height } = this.image;
    const within = (value, most) => Math.min(Math.max(Math.round(value), 0), most);
    for (let row = within(y - down, height); row < within(y + down, height); row++) {
      const half = across * Math.sqrt(Math.max(1 - ((row + 0.5 - y) / down) ** 2, 0));
      this.pixels.fill(ink, row * width + within(x - half, width), row * width + within(x + half, width));
    }
  }
}

export class MaskEditor {
  #pictures = new Map();
  #pointer = null;

  constructor(stage, findings) {
    Object.assign(this, { stage, findings, brush: this.#tool(true), eraser: this.#tool(false) });
    const run = () => findings.mask() && findings.edit({ mask: findings.blank });
    this.clear = { keys: ["X"], label: "Clear", does: "Clear the mask", run };
  }

  get radius() {
    return radius;
  }

  set radius(wanted) {
    radius = Math.min(Math.max(wanted, LEAST_RADIUS), MOST_RADIUS);
    this.stage.redraw();
  }

  /** A proposal is fainter than what a person has accepted, and so is a finding that is not selected. */
  draw(context) {
    const { findings } = this;
    for (const finding of findings.listed) {
      const isSelected = finding === findings.current;
      if (!isSelected && !isPainted(findings.mask(finding))) continue;
      const alpha = (findings.marks(finding).mask ? 0.32 : 0.22) * (isSelected ? 1 : 0.7);
      this.stage.cover(context, this.#picture(finding).canvas, alpha);
    }
  }

  #picture(finding) {
    if (!this.#pictures.has(finding))
      this.#pictures.set(finding, new MaskPicture(this.findings.blank, finding.colour));
    const picture = this.#pictures.get(finding);
    picture.load(this.findings.mask(finding));
    return picture;
  }

  #tool(paints) {
    const hover = (point) => {
      this.#pointer = point;
      this.stage.redraw();
    };
    return {
      cursor: "crosshair",
      hover,
      draw: (context) => this.#drawTip(context),
      start: (point) => this.#stroke(point, paints),
    };
  }

  #stroke(from, paints) {
    const { findings } = this;
    const picture = this.#picture(findings.current);
    const move = (to) => {
      const steps = Math.ceil((4 * Math.hypot(to.x - from.x, to.y - from.y)) / radius) || 1;
      const between = (axis, step) => from[axis] + ((to[axis] - from[axis]) * step) / steps;
      for (let step = 1; step <= steps; step++)
        this.#dab(picture, { x: between("x", step), y: between("y", step) }, paints ? picture.ink : 0);
      from = to;
      picture.paint();
      this.stage.redraw();
    };
    const cancel = () => {
      picture.shown = undefined;
      this.stage.redraw();
    };
    const end = () => {
      const mask = encode(picture.pixels, findings.blank);
      cancel();
      // A stroke that changes no pixel does not accept a proposal.
      if (`${mask.runs}` !== `${(findings.mask() ?? findings.blank).runs}`) findings.edit({ mask });
    };
    move(from);
    return { move, cancel, end };
  }

  #dab(picture, point, ink) {
    const { stage } = this;
    const [shrink, { x, y }] = [picture.image.width / stage.width, stage.onFilm(point)];
    const reach = (scale) => Math.max((radius / scale) * shrink, 0.75);
    picture.dab(x * shrink, y * shrink, reach(stage.scale), reach(stage.scale * stage.picture.aspect), ink);
  }

  #drawTip(context) {
    if (!this.#pointer) return;
    context.beginPath();
    context.arc(this.#pointer.x, this.#pointer.y, radius, 0, 2 * Math.PI);
    for (const [strokeStyle, lineWidth] of [
      ["#0008", 3],
      ["#fff", 1],
    ])
      Object.assign(context, { strokeStyle, lineWidth }).stroke();
  }
}
