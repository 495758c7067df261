// Who is marking. The name lasts as long as the tab, so the next person at the workstation is asked anew.

import { el } from "../app/dom.js";
import { ask } from "../app/notices.js";

const REFUSED = /^(model|truth|)$|\p{Cc}/iu;

export function knownRater() {
  return sessionStorage.getItem("rater");
}

export async function rater() {
  if (!knownRater()) await changeRater();
  if (!knownRater()) throw new Error("marks need a name to be saved under");
  return knownRater();
}

export async function changeRater() {
  const check = () =>
    name.setCustomValidity(REFUSED.test(name.value.trim()) ? "Give your own name, without tabs." : "");
  const name = el("input", {
    value: knownRater(),
    required: true,
    maxlength: 100,
    autocomplete: "off",
    oninput: check,
  });
  const content = el("label", "Your name or initials, which are saved with your marks", name);
  if (await ask("Who is reading?", content, ["Continue"])) sessionStorage.setItem("rater", name.value.trim());
}
