// A mask as the server keeps it: `{width, height, runs}`, with counts of pixels outside, inside, outside and so on.

export function blankMask([width, height]) {
  return { width, height, runs: [width * height] };
}

export function isPainted(mask) {
  return Boolean(mask?.runs.some((length, index) => index % 2 && length));
}

/** Fill the typed array `pixels` with `ink` inside the mask and 0 outside. */
export function decode(mask, pixels, ink = 1) {
  pixels.fill(0);
  mask?.runs.reduce((start, length, index) => {
    if (index % 2) pixels.fill(ink, start, start + length);
    return start + length;
  }, 0);
  return pixels;
}

export function encode(pixels, { width, height }) {
  const runs = [];
  let start = 0;
  for (let index = 0; index < pixels.length; index++) {
    if (Boolean(pixels[index]) === Boolean(runs.length % 2)) continue;
    runs.push(index - start);
    start = index;
  }
  return { width, height, runs: [...runs, pixels.length - start] };
}
