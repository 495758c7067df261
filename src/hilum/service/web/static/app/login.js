// Signing in and out. A login is asked for over the screen, so that unsaved work stays.

import { call, get } from "./api.js";
import { el } from "./dom.js";
import { ask } from "./notices.js";
import { sentence } from "./words.js";

const tabs = new BroadcastChannel("hilum-session");
let asking = null;
let signedIn = null;
let expiry;

/** The session, after a login if one is needed. */
export function signIn() {
  return (asking ??= askUntilRight().finally(() => (asking = null)));
}

async function askUntilRight() {
  let session = await get("session");
  for (let problem = "", name = ""; !session.signed_in;) {
    document.body.classList.add("locked");
    const given = await askOnce(session, name, problem);
    try {
      if (given) {
        name = given.name;
        await call("login", { method: "POST", json: given });
      }
      session = await get("session"); // another tab may have signed in
      if (given) tabs.postMessage({ user: session.user });
    } catch (error) {
      problem = sentence(error.message);
    }
  }
  if (signedIn && !isSame(signedIn, session)) return startAfresh(); // the screen holds another's work
  document.body.classList.remove("locked");
  dispatchEvent(new Event("signed-in"));
  clearTimeout(expiry);
  if (session.seconds_left)
    expiry = setTimeout(() => dispatchEvent(new Event("check-session")), 1000 * session.seconds_left + 500);
  return (signedIn = session);
}

function isSame(one, other) {
  return one.user === other.user && one.role === other.role;
}

async function askOnce({ accounts, secret }, lastName, problem) {
  const name = el("input", {
    value: lastName,
    required: true,
    autocomplete: "username",
    autocapitalize: "none",
  });
  const password = el("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    autofocus: Boolean(lastName),
  });
  const named = accounts || !secret;
  const content = [
    named && el("label", "Name", name),
    el("label", named ? "Password" : "The secret of this server", password),
    el("p.problem", { role: "alert" }, problem),
  ];
  if (!(await ask("Sign in", content, ["Sign in"]))) return null;
  return named ? { name: name.value, password: password.value } : { secret: password.value };
}

export async function signOut() {
  await call("logout", { method: "POST" }).catch((error) => {
    if (error.status !== 401) throw error; // a session that has run out must still be forgotten
  });
  tabs.postMessage({ signedOut: true });
  startAfresh();
}

/** Nothing of the last user stays on the page, even if the browser holds the reload back. It never resolves. */
function startAfresh() {
  document.body.replaceChildren();
  sessionStorage.clear();
  location.reload();
  return new Promise(() => {});
}

tabs.onmessage = ({ data }) => {
  if (data.signedOut || data.user !== signedIn?.user) startAfresh();
  else document.querySelector("dialog[aria-label='Sign in']")?.close();
};

// A tab that slept may have missed the end of its session.
document.addEventListener("visibilitychange", () => {
  if (signedIn?.login && !document.hidden) dispatchEvent(new Event("check-session"));
});
