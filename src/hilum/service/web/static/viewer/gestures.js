// Mouse, pen and fingers on a stage.
//
// A tool is `{cursor, start(point), hover?(point)}`, in screen pixels. `start` returns the drag that has begun:
// `{move(point), end?(), cancel?()}`.

export function panTool(stage) {
  return {
    cursor: "grab",
    start: (from) => ({
      move(to) {
        stage.panBy(to.x - from.x, to.y - from.y);
        from = to;
      },
    }),
  };
}

/** Right widens the window, and down darkens the film. */
export function windowTool(stage) {
  return {
    cursor: "move",
    start(from) {
      const { level, window } = stage.picture;
      return {
        move(to) {
          stage.picture.adjust(level + (to.y - from.y) / 700, window * 2 ** ((to.x - from.x) / 200));
          stage.redraw();
        },
      };
    },
  };
}

/**
 * Whatever the `tool()`, the middle button pans, the right one windows, and the wheel or two fingers zoom.
 * Returns a function that ends any drag, as letting go does.
 */
export function listen(stage, tool) {
  const { canvas } = stage;
  const pointers = new Map();
  const at = (event) => ({ x: event.offsetX, y: event.offsetY });
  let drag = null;

  function release(ending = "end") {
    drag?.[ending]?.();
    drag = null;
  }

  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, at(event));
    drag?.cancel?.();
    const chosen = [tool(), panTool(stage), windowTool(stage)][event.button];
    drag = pointers.size === 1 ? chosen?.start(at(event)) : null;
  });
  canvas.addEventListener("pointermove", (event) => {
    const before = [...pointers.values()];
    if (pointers.has(event.pointerId)) pointers.set(event.pointerId, at(event));
    if (pointers.size === 2) return pinch(stage, before, [...pointers.values()]);
    tool().hover?.(at(event));
    canvas.style.cursor = tool().cursor;
    drag?.move(at(event));
  });
  for (const [type, ending] of [
    ["pointerup", "end"],
    ["pointercancel", "cancel"],
  ]) {
    canvas.addEventListener(type, (event) => {
      pointers.delete(event.pointerId);
      release(ending);
    });
  }
  canvas.addEventListener("pointerleave", () => tool().hover?.(null));
  // Chromium would take a quick stroke for a fling, and spend the next tap on stopping it.
  canvas.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      stage.zoomBy(2 ** (-event.deltaY / (event.ctrlKey ? 100 : 400)), at(event)); // a trackpad's pinch sets ctrlKey
    },
    { passive: false },
  );
  return release;
}

function pinch(stage, before, after) {
  const [from, to] = [before, after].map(([a, b]) => ({
    x: (a.x + b.x) / 2,
    y: (a.y + b.y) / 2,
    spread: Math.max(Math.hypot(a.x - b.x, a.y - b.y), 1),
  }));
  stage.panBy(to.x - from.x, to.y - from.y);
  stage.zoomBy(to.spread / from.spread, to);
}
