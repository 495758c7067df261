// A film's grey levels, 16 bits deep, and the window through which they are shown.

import { call } from "../app/api.js";

const LEVELS = 65536;

export async function loadPicture(path, query) {
  const response = await call(path, { query });
  const [width, height, aspect] = ["X-Width", "X-Height", "X-Pixel-Aspect"].map((name) =>
    Number(response.headers.get(name)),
  );
  return new Picture(new Uint16Array(await response.arrayBuffer()), width, height, aspect);
}

/**
 * `level` is the middle of the window and `window` its width, both as shares of the film's range. `aspect` is a
 * pixel's height over its width. `negative` says that the file holds one, and `inverted` that the user wants one.
 */
class Picture {
  level = 0.5;
  window = 1;
  inverted = false;
  negative = false;
  #painted = null;

  constructor(levels, width, height, aspect) {
    Object.assign(this, { levels, aspect });
    this.image = new ImageData(width, height);
    this.canvas = Object.assign(document.createElement("canvas"), { width, height });
  }

  adjust(level, window) {
    this.level = Math.min(Math.max(level, 0), 1);
    this.window = Math.min(Math.max(window, 0.02), 2);
  }

  /** The canvas, painted anew only if the window has changed. */
  painted() {
    const wanted = [this.level, this.window, this.inverted, this.negative].join();
    if (wanted === this.#painted) return this.canvas;
    const { levels } = this;
    const [greys, pixels] = [this.#greys(), new Uint32Array(this.image.data.buffer)];
    for (let index = 0; index < levels.length; index++) pixels[index] = greys[levels[index]];
    this.canvas.getContext("2d").putImageData(this.image, 0, 0);
    this.#painted = wanted;
    return this.canvas;
  }

  #greys() {
    const bytes = new Uint8ClampedArray(4 * LEVELS).fill(255);
    for (let value = 0; value < LEVELS; value++) {
      const share = this.negative ? 1 - value / (LEVELS - 1) : value / (LEVELS - 1);
      const grey = 255 * ((share - this.level) / this.window + 0.5);
      bytes[4 * value] = bytes[4 * value + 1] = bytes[4 * value + 2] = this.inverted ? 255 - grey : grey;
    }
    return new Uint32Array(bytes.buffer);
  }
}
