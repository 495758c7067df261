// Who is marking. The name lasts as long as the tab, so the next person at the workstation is asked anew.

import { el } from "../app/dom.js";
import { ask } from "../app/notices.js";

export async function rater() {
  return sessionStorage.getItem("rater") ?? changeRater();
}

export async function changeRater() {
  const value = sessionStorage.getItem("rater");
  const name = el("input", { value, required: true, maxlength: 100, pattern: ".*\\S.*", autocomplete: "off" });
  const content = el("label", "Your name or initials, which are saved with your marks", name);
  const answered = await ask("Who is reading?", content, ["Continue"]);
  if (answered) sessionStorage.setItem("rater", name.value.trim());
  return rater();
}
