// No film is finished unseen, and every finish can be undone.

import { notify } from "./notices.js";

/**
 * Wraps the function that finishes the film on `stage`. It does nothing until the film has been on screen for
 * longer than a double press takes, nor while an earlier call is under way.
 */
export function onceSeen(stage, finish) {
  let busy = false;
  return async (...given) => {
    if (busy) return;
    if (!stage.seen) return notify("this film has only just appeared, so it was not finished");
    busy = true;
    try {
      await finish(...given);
    } finally {
      busy = false;
    }
  };
}

const SEEN_AFTER = 700; // milliseconds

/** Gives `element` the class `seen` once it has been in view for long enough. Call it when it is first drawn. */
export function markWhenSeen(element, signal) {
  let timer;
  function restart() {
    clearTimeout(timer);
    if (!document.hidden) timer = setTimeout(() => element.classList.add("seen"), SEEN_AFTER);
  }
  document.addEventListener("visibilitychange", restart, { signal });
  restart();
}
