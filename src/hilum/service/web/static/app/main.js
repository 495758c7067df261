// Chooses the screen for the address. A screen is `async ({session, signal, beforeLeaving}, ...parts) => element`.

import { patientScreen } from "../patient/screen.js";
import { editorScreen } from "../review/editor.js";
import { queueScreen } from "../review/queue.js";
import { studyScreen } from "../review/study.js";
import { filmScreen } from "../viewer/screen.js";
import { worklistScreen } from "../worklist/screen.js";
import { get } from "./api.js";
import { button, el, fill } from "./dom.js";
import { showKeys } from "./keys.js";
import { signIn, signOut } from "./login.js";
import { failure, notify } from "./notices.js";
import { referenceScreen } from "./reference.js";

const OPEN = [
  [/^\/worklist$/, "Worklist", worklistScreen],
  [/^\/film\/(\w+)$/, "Worklist", filmScreen],
  [/^\/patient\/(\w+)$/, "Worklist", patientScreen],
  [/^\/review(?:\/(worklist|manifest))?$/, "Review", queueScreen],
  [/^\/review\/(worklist|manifest)\/(\w+)$/, "Review", editorScreen],
  [/^\/api$/, "API", referenceScreen],
];
const BLINDED = [
  [/^\/study$/, "Study", (context) => queueScreen(context, "study")],
  [/^\/study\/(\w+)$/, "Study", studyScreen],
  [/^\/api$/, "API", referenceScreen],
];

const main = document.getElementById("screen");
let showing = { hash: null, stop: new AbortController(), mayLeave: async () => true };

async function show(session) {
  const left = showing;
  if (location.hash === left.hash) return;
  if (!(await left.mayLeave())) return location.replace(left.hash);
  if (left !== showing) return show(session);

  const routes = session.blinded ? BLINDED : OPEN;
  const path = location.hash.slice(1);
  const [pattern, place, screen] = routes.find(([each]) => each.test(path)) ?? [];
  if (!screen)
    return location.replace(session.blinded ? "#/study" : session.manifest ? "#/review" : "#/worklist");

  left.stop.abort();
  for (const question of document.querySelectorAll("dialog")) question.close();
  const visit = (showing = { hash: location.hash, stop: new AbortController(), mayLeave: async () => true });
  const context = { session, signal: visit.stop.signal, beforeLeaving: (check) => (visit.mayLeave = check) };
  showPlaces(routes, place);
  main.inert = true;
  const content = await screen(context, ...pattern.exec(path).slice(1)).catch(failure);
  if (visit !== showing) return;
  fill(main, content);
  main.inert = false;
}

/** A screen that was being opened when the session ended is opened anew. */
async function resume(session) {
  const opening = main.inert && showing;
  await signIn();
  if (opening !== showing) return;
  showing.hash = null;
  await show(session);
}

function showPlaces(routes, current) {
  const link = (place) =>
    el("a", { href: `#/${place.toLowerCase()}`, "aria-current": place === current }, place);
  fill(document.getElementById("places"), [...new Set(routes.map(([, place]) => place))].map(link));
  document.title = `${current} · hilum`;
}

async function start() {
  let session = await get("session");
  if (!session.signed_in) session = await signIn().then(() => get("session"));
  fill(
    document.getElementById("account"),
    button(".quiet", { onclick: showKeys }, "Keys", el("kbd", "?")),
    session.login && button(".quiet", { onclick: signOut }, "Sign out"),
  );
  addEventListener("hashchange", () => show(session));
  addEventListener("signed-out", () => resume(session));
  await show(session);
}

addEventListener("unhandledrejection", ({ reason }) => notify(reason.message, "bad"));
// A film dropped beside the worklist would otherwise take the page's place.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
start().catch((error) => fill(main, failure(error)));
