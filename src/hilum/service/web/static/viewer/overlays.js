// The layers that a reading draws over its film.

import { address, get } from "../app/api.js";
import { el } from "../app/dom.js";
import { drawBox, drawOutlines, drawWidth } from "./layers.js";

/** From the lowest up, and only those that have something to show. */
export async function overlaysOf(path, { reading, words }, stage) {
  const outlines = await get(`${path}/outlines`);
  const masks = words.masks.filter(({ name }) => outlines[name]?.length);
  const [organs, lesions] = [true, false].map((kind) => masks.filter(({ organ }) => organ === kind));
  const drawMasks = (some, tint) => (context) =>
    some.forEach(({ name, colour }) => drawOutlines(context, stage, outlines[name], colour, tint));
  const drawBoxes = (context) =>
    words.lesions.forEach(({ box, name, score, colour }, index) =>
      drawBox(context, stage, box, [index + 1, name, score], { ink: colour }),
    );
  const heat = words.heat && el("img", { src: address(`${path}/heat.png`), onload: () => stage.redraw() });
  const drawHeat = (context) => heat.naturalWidth && stage.cover(context, heat, 0.55);
  const { ctr, heart_line, chest_line } = reading.measurements ?? {};
  const drawRatio = (context) => {
    drawWidth(context, stage, chest_line, "lungs");
    drawWidth(context, stage, heart_line, "ratio", `CTR ${words.ctr}`);
  };
  return [
    heat && { key: "H", name: "heat", draw: drawHeat },
    organs.length > 0 && {
      key: "L",
      name: "lungs",
      label: organs.length > 1 ? "organs" : organs[0].label,
      draw: drawMasks(organs, 0),
    },
    ctr != null && heart_line && chest_line && { key: "C", name: "ratio", draw: drawRatio },
    lesions.length > 0 && { key: "O", name: "opacity", label: "masks", draw: drawMasks(lesions, 0.16) },
    words.lesions.length > 0 && { key: "B", name: "boxes", draw: drawBoxes },
  ].filter(Boolean);
}
