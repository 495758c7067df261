// Who is marking: the user who is signed in or, without accounts, a name that is typed.
//
// A typed name lasts as long as the tab, so the next person at the workstation is asked anew.

import { get } from "../app/api.js";
import { el } from "../app/dom.js";
import { ask } from "../app/notices.js";

const REFUSED = /^(model|truth|)$|\p{Cc}/iu;

export function knownRater(session) {
  return session.user ?? sessionStorage.getItem("rater");
}

export async function rater(session) {
  if (!knownRater(session)) await changeRater(session);
  if (!knownRater(session)) throw new Error("marks need a name to be saved under");
  return knownRater(session);
}

export async function changeRater(session) {
  const check = () =>
    name.setCustomValidity(REFUSED.test(name.value.trim()) ? "Give your own name, without tabs." : "");
  const name = el("input", {
    value: knownRater(session),
    required: true,
    maxlength: 100,
    autocomplete: "off",
    oninput: check,
  });
  const content = el("label", "Your name or initials, which are saved with your marks", name);
  if (!(await ask("Who is reading?", content, ["Continue"]))) return;
  const known = session.blinded ? await nameInStudy(name.value.trim()) : name.value.trim();
  if (known) sessionStorage.setItem("rater", known);
}

/** A new name starts the study from its first film, so one that is close to a known name is asked about. */
async function nameInStudy(typed) {
  const { name, alike } = await get("study/rater", { rater: typed });
  if (!alike.length) return name;
  const choice = (each) => el("button.choice", { value: each }, `Go on as ${each}`);
  const content = [el("p", `Nobody has rated a film as ${name} yet.`), el(".choices", alike.map(choice))];
  const answer = ask("Have you begun under another name?", content, [`Begin as ${name}`]);
  document.querySelector("dialog[open]").focus(); // so that one Enter too many chooses nothing
  return alike.includes(await answer) ? answer : (await answer) && name;
}
