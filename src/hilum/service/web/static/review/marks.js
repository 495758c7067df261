// A film's marks, as `{findings, rating, done}`, and the merging of two people's changes to them.
//
// `findings` has `{presence, boxes, mask}` by each finding's name. Marks are never changed in place.

import { decode, encode } from "./runs.js";

const UNMARKED = { presence: null, boxes: null, mask: null };

export function isSame(one, other) {
  return JSON.stringify(one) === JSON.stringify(other);
}

/** From the server's answer for a film. */
export function marksOf({ findings, marks: { rating, done } }) {
  const marked = findings.filter(({ name, marks }) => name === "pneumonia" || !isSame(marks, UNMARKED));
  return { findings: Object.fromEntries(marked.map(({ name, marks }) => [name, marks])), rating, done };
}

export function findingIn({ findings }, name) {
  return Object.hasOwn(findings, name) ? findings[name] : UNMARKED;
}

/**
 * What `theirs` becomes with the changes that led from `base` to `mine`. No box or stroke of theirs is lost.
 * `proposedMask(name)` is what a finding's mask was painted over, if `base` has none.
 */
export function merged(base, mine, theirs, proposedMask) {
  const sides = [base, mine, theirs];
  const finding = (name) => {
    const part = (key) => sides.map((each) => findingIn(each, name)[key]);
    const combineMasks = (before, ...after) => mergedMask(before ?? proposedMask(name), ...after);
    return {
      presence: mergedValue(part("presence")),
      boxes: mergedValue(part("boxes"), mergedBoxes),
      mask: mergedValue(part("mask"), combineMasks),
    };
  };
  const names = Object.keys({ ...theirs.findings, ...mine.findings });
  return {
    findings: Object.fromEntries(names.map((name) => [name, finding(name)])),
    rating: mergedValue(sides.map((each) => each.rating)),
    done: mergedValue(sides.map((each) => each.done)),
  };
}

/** Where both have changed a value, they are combined if that can be done, and otherwise mine holds. */
function mergedValue([base, mine, theirs], combine) {
  if (isSame(base, mine)) return theirs;
  if (isSame(base, theirs) || !combine) return mine;
  return mine && theirs ? combine(base, mine, theirs) : (mine ?? theirs);
}

function mergedBoxes(base, mine, theirs) {
  const shape = ({ box, type }) => [box, type];
  const whole = (each) => [shape(each), each.origin ?? null, each.rater ?? null];
  const has = (boxes, box, part) => boxes?.some((each) => isSame(part(each), part(box)));
  const kept = theirs.filter((box) => has(mine, box, whole) || !has(base, box, whole));
  return [...kept, ...mine.filter((box) => !has(base, box, whole) && !has(kept, box, shape))];
}

function mergedMask(base, mine, theirs) {
  const [before, own, other] = [base, mine, theirs].map((mask) =>
    decode(mask, new Uint8Array(mine.width * mine.height)),
  );
  return encode(
    own.map((pixel, index) => (pixel === before[index] ? other[index] : pixel)),
    mine,
  );
}
