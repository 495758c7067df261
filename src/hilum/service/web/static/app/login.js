// Signing in with the server's secret. It is asked for over the screen, so that unsaved work stays.

import { call } from "./api.js";
import { el } from "./dom.js";
import { ask } from "./notices.js";
import { sentence } from "./words.js";

let asking = null;

export function signIn() {
  return (asking ??= askUntilRight().finally(() => (asking = null)));
}

async function askUntilRight() {
  for (let problem = ""; ;) {
    const secret = el("input", { type: "password", required: true, autocomplete: "current-password" });
    const content = [
      el("label", "The secret of this server", secret),
      el("p.trouble", { role: "alert" }, problem),
    ];
    document.body.classList.add("locked");
    if (!(await ask("Sign in", content, ["Sign in"]))) continue;
    try {
      await call("login", { method: "POST", json: { secret: secret.value } });
      return document.body.classList.remove("locked");
    } catch (error) {
      problem = sentence(error.message);
    }
  }
}

export async function signOut() {
  await call("logout", { method: "POST" }).catch((error) => {
    if (error.status !== 401) throw error; // a session that has run out must still forget its rater
  });
  sessionStorage.clear();
  location.reload();
}
