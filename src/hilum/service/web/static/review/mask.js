// The opacity mask: its layer, the brush and the eraser.
//
// The server's form of a mask is `{width, height, runs}`: counts of pixels outside, inside, outside and so on.

import { colour } from "../viewer/layers.js";

const [LEAST_RADIUS, MOST_RADIUS] = [2, 160];
let radius = 22; // screen pixels, from film to film

export function isEmpty(mask) {
  return !mask.runs.some((length, index) => index % 2 && length);
}

export class MaskEditor {
  #shown;
  #pointer = null;

  constructor(stage, draft, { mask_size: [width, height], proposal }) {
    Object.assign(this, { stage, draft, proposal, blank: { width, height, runs: [width * height] } });
    this.image = new ImageData(width, height);
    this.pixels = new Uint32Array(this.image.data.buffer);
    this.canvas = Object.assign(document.createElement("canvas"), { width, height });
    const bytes = colour("opacity")
      .match(/\w\w/g)
      .map((hex) => parseInt(hex, 16));
    [this.ink] = new Uint32Array(Uint8Array.of(...bytes, 255).buffer);
    this.brush = this.#tool(this.ink);
    this.eraser = this.#tool(0);
    const run = () => draft.change({ mask: this.blank });
    this.clear = { keys: ["X"], label: "Clear", does: "Clear the mask", run };
  }

  /** The person's mask, or else the proposal; null if there is neither. */
  get mask() {
    return this.draft.marks.mask ?? this.proposal;
  }

  get radius() {
    return radius;
  }

  set radius(wanted) {
    radius = Math.min(Math.max(wanted, LEAST_RADIUS), MOST_RADIUS);
    this.stage.redraw();
  }

  /** A proposal is fainter than what a person has accepted. */
  draw(context) {
    this.#load();
    this.stage.cover(context, this.canvas, this.draft.marks.mask ? 0.32 : 0.22);
  }

  #load() {
    if (this.#shown === this.mask) return;
    this.#shown = this.mask;
    (this.mask ?? this.blank).runs.reduce((start, length, index) => {
      this.pixels.fill(index % 2 ? this.ink : 0, start, start + length);
      return start + length;
    }, 0);
    this.canvas.getContext("2d").putImageData(this.image, 0, 0);
  }

  #painted() {
    const { pixels } = this;
    const runs = [];
    let start = 0;
    for (let index = 0; index < pixels.length; index++) {
      if (Boolean(pixels[index]) === Boolean(runs.length % 2)) continue;
      runs.push(index - start);
      start = index;
    }
    return { ...this.blank, runs: [...runs, pixels.length - start] };
  }

  #tool(ink) {
    const hover = (point) => {
      this.#pointer = point;
      this.stage.redraw();
    };
    return {
      cursor: "crosshair",
      hover,
      draw: (context) => this.#drawTip(context),
      start: (point) => this.#stroke(point, ink),
    };
  }

  #stroke(from, ink) {
    const move = (to) => {
      const steps = Math.ceil((4 * Math.hypot(to.x - from.x, to.y - from.y)) / radius) || 1;
      for (let step = 1; step <= steps; step++) {
        this.#dab(
          { x: from.x + ((to.x - from.x) * step) / steps, y: from.y + ((to.y - from.y) * step) / steps },
          ink,
        );
      }
      from = to;
      this.canvas.getContext("2d").putImageData(this.image, 0, 0);
      this.stage.redraw();
    };
    const cancel = () => {
      this.#shown = undefined;
      this.stage.redraw();
    };
    const end = () => {
      const mask = this.#painted();
      cancel();
      // A stroke that changes no pixel neither accepts a proposal nor calls the film clear.
      if (`${mask.runs}` !== `${(this.mask ?? this.blank).runs}`) this.draft.change({ mask });
    };
    this.#load();
    move(from);
    return { move, cancel, end };
  }

  #dab(point, ink) {
    const { width, height } = this.image;
    const shrink = width / this.stage.width;
    const centre = this.stage.onFilm(point);
    const [x, y, reach] = [
      centre.x * shrink,
      centre.y * shrink,
      Math.max((radius / this.stage.scale) * shrink, 0.75),
    ];
    const within = (value, most) => Math.min(Math.max(Math.round(value), 0), most);
    for (let row = within(y - reach, height); row < within(y + reach, height); row++) {
      const half = Math.sqrt(Math.max(reach ** 2 - (row + 0.5 - y) ** 2, 0));
      this.pixels.fill(ink, row * width + within(x - half, width), row * width + within(x + half, width));
    }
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
