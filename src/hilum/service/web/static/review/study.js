// One film of a blinded reader study: a rating, and a mask painted from nothing.

import { button, el, section } from "../app/dom.js";
import { commandButton } from "../app/keys.js";
import { ask, notify } from "../app/notices.js";
import { deskScreen } from "./desk.js";
import { isEmpty } from "./mask.js";

const LEAST_PNEUMONIA = 3;

export function studyScreen(context, key) {
  return deskScreen(context, "study", key, furnish);
}

function furnish({ sheet, draft, masks }) {
  const rate = (rating) => draft.change({ rating: Number(rating) });
  const choice = (words, index) => {
    const attributes = { "aria-pressed": draft.marks.rating === index + 1, onclick: () => rate(index + 1) };
    return button(".choice", attributes, el("kbd", { "aria-hidden": true }, `${index + 1}`), words);
  };
  return {
    tools: [],
    layers: [],
    commands: [{ keys: [..."12345"], does: "Rate the film", run: rate }, masks.clear],
    finishing: { label: "Finish", does: "Finish, and open the next film" },
    finished: async () => (await isComplete(draft.marks)) && { mask: masks.mask ?? masks.blank },
    sections: (brush) => [
      section("Rating", el(".choices", sheet.choices.map(choice))),
      section(
        "Mask",
        el("p.muted", "Paint every region of pneumonia that you see."),
        brush,
        el(".buttons", commandButton(masks.clear)),
      ),
    ],
  };
}

async function isComplete({ rating, mask }) {
  if (!rating) return notify("rate the film first, from 1 to 5");
  if (rating < LEAST_PNEUMONIA || (mask && !isEmpty(mask))) return true;
  const explanation = el(
    "p",
    "You rated this film as pneumonia. Without a mask it is left out of your Dice.",
  );
  return (await ask("Nothing is painted", explanation, ["Finish", "Go back"])) === "Finish";
}
