// The foot of a long list.

import { button, el } from "./dom.js";
import { plural } from "./words.js";

export const PAGE = 50;

export function pager(offset, total, go) {
  if (total <= PAGE) return el(".pager", total ? plural(total, "film") : "");
  const last = Math.min(offset + PAGE, total);
  return el(
    ".pager",
    `${(offset + 1).toLocaleString()} to ${last.toLocaleString()} of ${plural(total, "film")}`,
    button("", { disabled: !offset, onclick: () => go(offset - PAGE) }, "Previous"),
    button("", { disabled: last === total, onclick: () => go(last) }, "Next"),
  );
}
