// What Confirm accepts: the listed findings as they are shown, and nothing else.

import { el } from "../app/dom.js";
import { ask } from "../app/notices.js";
import { capital } from "../app/words.js";
import { isShown } from "../viewer/controls.js";
import { isPainted } from "./runs.js";

/** Resolves to the changes that confirm the film, or to nothing if the person goes back to it. */
export async function confirmAll(findings, boxes) {
  const accepted = {};
  for (const finding of findings.listed) {
    const isUnchecked = !findings.answer(finding) && findings.proposed(finding) === "uncertain";
    if (isUnchecked && finding.name !== "pneumonia") continue;
    const marks = { ...findings.marks(finding) };
    // A hidden layer is not accepted: nobody can vouch for what they do not see.
    if (isShown("boxes")) marks.boxes &&= marks.boxes.map((box) => boxes.confirmed(box));
    if (isShown("masks")) marks.mask = findings.mask(finding);
    accepted[finding.name] = await settled(findings, finding, marks);
    if (!accepted[finding.name]) return void findings.choose(finding);
  }
  return { findings: { ...findings.autosave.marks.findings, ...accepted } };
}

/** The marks with an answer, which the person is asked for where what is shown leaves it in doubt. */
async function settled(findings, finding, marks) {
  if (findings.isShownBy(finding, marks))
    return (await agreesToKeep(finding, marks)) && { ...marks, presence: "present" };
  const answer = findings.answer(finding);
  if (answer) return { ...marks, presence: answer };
  const proposed = findings.proposed(finding);
  const wasEmptied = findings.marks(finding).boxes || findings.marks(finding).mask;
  const isInDoubt = proposed !== "absent" && (finding.name === "pneumonia" || wasEmptied);
  if (findings.isLocated(finding) || !isInDoubt)
    return { ...marks, presence: ["present", "absent"].includes(proposed) ? proposed : null };
  const presence = await askForPresence(finding);
  return presence && findings.answered(finding, presence);
}

/** An unmarked film looks like a clear one, but teaches nothing until a person says that it is. */
async function askForPresence({ label, proposal }) {
  const answers = { "Cannot say": "unknown", Absent: "absent", Present: "present" };
  const order = proposal.presence === "present" ? Object.keys(answers).reverse() : Object.keys(answers);
  const explanation = el(
    "p",
    `${capital(label)} has no box and no mask. Is it there? If you cannot say, it is exported as unknown.`,
  );
  return answers[await ask("Nothing is marked", explanation, [...order, "Go back"])];
}

async function agreesToKeep({ label }, { boxes, mask }) {
  if (!boxes || !mask || isPainted(mask) === boxes.length > 0) return true;
  const [found, empty] = boxes.length ? ["a box", "mask"] : ["a mask", "list of boxes"];
  const explanation = el(
    "p",
    `${capital(label)} has ${found}, so it is present, and its empty ${empty} will be exported as unknown. `,
    "If it is absent, go back and press N.",
  );
  return (await ask("The boxes and the mask disagree", explanation, ["Confirm", "Go back"])) === "Confirm";
}
