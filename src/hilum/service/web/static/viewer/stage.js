// The canvas on which a film is shown: zoomed, moved and turned, under any layers.

import { el } from "../app/dom.js";
import { markWhenSeen } from "../app/finishing.js";

const [LEAST_ZOOM, MOST_ZOOM] = [0.5, 24];

export class Stage {
  /** Functions of a context in screen pixels and of this stage, drawn in order over the film. */
  layers = [];
  /** Where the layers have put text in the frame that is being drawn. */
  labels = [];
  zoom = 1;
  shift = { x: 0, y: 0 };
  #frame = 0;
  #onFirstDraw;

  /**
   * `width` and `height` are those of the film's file, in whose pixels findings are given. `turns` are
   * anticlockwise. A file that is `inverted` holds a negative, and is shown bone bright.
   */
  constructor(picture, { width, height, turns = 0, mirrored = false, inverted = false }, signal) {
    // The film is mirrored first, which reverses its turns, so that the user's own go the way they say.
    Object.assign(this, { picture, width, height, mirrored, turns: mirrored ? -turns : turns });
    picture.negative = inverted;
    this.#onFirstDraw = () => markWhenSeen(this.element, signal);
    this.canvas = el("canvas", { role: "img", "aria-label": "The film" });
    this.readout = el("output.readout");
    this.element = el(".stage", this.canvas, this.readout);
    const observer = new ResizeObserver(() => this.#draw());
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  /** Whether the film has been on screen for long enough to be finished. */
  get seen() {
    return this.element.classList.contains("seen");
  }

  /** Screen pixels to the width of a pixel of the film. Its height is `picture.aspect` times that. */
  get scale() {
    const sides = [this.width, this.height * this.picture.aspect];
    const [across, down] = this.turns % 2 ? sides.reverse() : sides;
    return this.zoom * Math.min(this.element.clientWidth / across, this.element.clientHeight / down);
  }

  /** From the film to the screen. */
  get matrix() {
    return new DOMMatrix()
      .translate(this.element.clientWidth / 2 + this.shift.x, this.element.clientHeight / 2 + this.shift.y)
      .rotate(-90 * this.turns)
      .scale(this.mirrored ? -this.scale : this.scale, this.scale * this.picture.aspect)
      .translate(-this.width / 2, -this.height / 2);
  }

  onFilm(point) {
    return this.matrix.inverse().transformPoint(point);
  }

  /** A box of the film as `[x, y, width, height]` on the screen. */
  onScreen([x0, y0, x1, y1]) {
    const [a, b] = [
      { x: x0, y: y0 },
      { x: x1, y: y1 },
    ].map((corner) => this.matrix.transformPoint(corner));
    return [Math.min(a.x, b.x), Math.min(a.y, b.y), Math.abs(a.x - b.x), Math.abs(a.y - b.y)];
  }

  /** Zoom so that what lies under `point`, by default the middle, stays there. */
  zoomBy(factor, point = { x: this.element.clientWidth / 2, y: this.element.clientHeight / 2 }) {
    const held = this.onFilm(point);
    this.zoom = Math.min(Math.max(this.zoom * factor, LEAST_ZOOM), MOST_ZOOM);
    const moved = this.matrix.transformPoint(held);
    this.panBy(point.x - moved.x, point.y - moved.y);
  }

  panBy(x, y) {
    this.shift = { x: this.shift.x + x, y: this.shift.y + y };
    this.redraw();
  }

  reset() {
    Object.assign(this, { zoom: 1, shift: { x: 0, y: 0 } });
    Object.assign(this.picture, { level: 0.5, window: 1, inverted: false });
    this.redraw();
  }

  /** Draw an image that covers the whole film, at any resolution. */
  cover(context, image, alpha = 1) {
    context.save();
    context.setTransform(context.getTransform().multiply(this.matrix));
    Object.assign(context, { globalAlpha: alpha, imageSmoothingQuality: "high" });
    context.drawImage(image, 0, 0, this.width, this.height);
    context.restore();
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    this.#frame = 0;
    const [width, height] = [this.element.clientWidth, this.element.clientHeight].map((side) =>
      Math.round(side * devicePixelRatio),
    );
    if (width !== this.canvas.width || height !== this.canvas.height)
      Object.assign(this.canvas, { width, height });
    const context = this.canvas.getContext("2d");
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, this.element.clientWidth, this.element.clientHeight);
    this.cover(context, this.picture.painted());
    this.labels = [];
    for (const layer of this.layers) {
      context.save();
      layer(context, this);
      context.restore();
    }
    if (width && height) {
      this.#onFirstDraw?.();
      this.#onFirstDraw = null;
    }
    const [zoom, window, level] = [this.zoom, this.picture.window, this.picture.level].map((share) =>
      Math.round(100 * share),
    );
    this.readout.value = `Zoom ${zoom}%  W ${window}  L ${level}`;
  }
}
