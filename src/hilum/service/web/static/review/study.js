// One film of a blinded reader study: a rating, and a mask painted from nothing.

import { button, el, section } from "../app/dom.js";
import { commandButton } from "../app/keys.js";
import { ask, notify } from "../app/notices.js";
import { isPainted } from "./runs.js";
import { markingScreen } from "./screen.js";

const LEAST_PNEUMONIA = 3;

export function studyScreen(context, key) {
  return markingScreen(context, "study", key, studyParts);
}

function studyParts({ film, place, findings, masks }) {
  const { autosave } = findings;
  const rate = (rating) => autosave.change({ rating: Number(rating) });
  const choice = (words, index) => {
    const attributes = {
      "aria-pressed": autosave.marks.rating === index + 1,
      onclick: () => rate(index + 1),
    };
    return button(".choice", attributes, el("kbd", { "aria-hidden": true }, `${index + 1}`), words);
  };
  return {
    tools: [],
    layers: [],
    commands: [{ keys: [..."12345"], does: "Rate the film", run: rate }, masks.clear],
    finishing: { label: "Finish", does: "Finish, and open the next film" },
    finished: () => completed(findings, film.choices),
    caution: !place.remaining && "This is your last film. Once you finish it, all your answers are final.",
    sections: (brush) => [
      section("Rating", el(".choices", film.choices.map(choice))),
      section(
        "Mask",
        el("p.muted", "Paint every region of pneumonia that you see."),
        el(".buttons", brush, commandButton(masks.clear)),
      ),
    ],
  };
}

/** Resolves to the changes that finish the film, once the rating and the paint agree. */
async function completed(findings, ratings) {
  const { rating } = findings.autosave.marks;
  if (!rating) return notify("rate the film first, from 1 to 5");
  const hasPneumonia = rating >= LEAST_PNEUMONIA;
  const mask = (hasPneumonia && findings.mask()) || findings.blank;
  const [heading, explanation, onward] = hasPneumonia
    ? ["Nothing is painted", "Without a mask, only your rating is scored.", "Finish"]
    : ["Paint is left on the film", "Its mask will be empty.", "Remove the paint"];
  const question = el("p", `You rated this film “${ratings[rating - 1]}”. ${explanation}`);
  const agree = hasPneumonia === isPainted(findings.mask());
  if (!agree && (await ask(heading, question, [onward, "Go back"])) !== onward) return null;
  return { findings: { pneumonia: { ...findings.marks(), mask } } };
}
