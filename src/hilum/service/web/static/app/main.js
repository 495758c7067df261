// Chooses the screen for the address. A screen is `async ({session, signal, beforeLeaving}, ...parts) => element`.

import { monitoringScreen } from "../monitoring/screen.js";
import { patientScreen } from "../patient/screen.js";
import { editorScreen } from "../review/editor.js";
import { progressScreen } from "../review/progress.js";
import { queueScreen } from "../review/queue.js";
import { studyScreen } from "../review/study.js";
import { filmScreen } from "../viewer/screen.js";
import { worklistScreen } from "../worklist/screen.js";
import { button, el, fill } from "./dom.js";
import { commandButton, showKeys, useCommands } from "./keys.js";
import { signIn, signOut } from "./login.js";
import { failure, notify } from "./notices.js";
import { referenceScreen } from "./reference.js";

const OPEN = [
  [/^\/worklist$/, "Worklist", worklistScreen],
  [/^\/film\/(\w+)$/, "Worklist", filmScreen],
  [/^\/patient\/(\w+)$/, "Worklist", patientScreen],
  [/^\/review(?:\/(worklist|manifest))?$/, "Review", queueScreen],
  [/^\/review\/(worklist|manifest)\/(\w+)$/, "Review", editorScreen],
  [/^\/monitoring$/, "Monitoring", monitoringScreen],
  [/^\/api$/, "API", referenceScreen],
];
const BLINDED = [
  [/^\/study$/, "Study", (context) => queueScreen(context, "study")],
  [/^\/study\/(\w+)$/, "Study", studyScreen],
  [/^\/progress$/, "Progress", progressScreen],
  [/^\/api$/, "API", referenceScreen],
];
const FOR_ADMINS = ["Monitoring", "Progress"];

const main = document.getElementById("screen");
let showing = { hash: null, stop: new AbortController(), mayLeave: async () => true };

function routesFor({ blinded, role }) {
  if (role === "rater") return BLINDED.filter(([, place]) => place === "Study");
  return (blinded ? BLINDED : OPEN).filter(([, place]) => role === "admin" || !FOR_ADMINS.includes(place));
}

function home({ blinded, role, user, manifest }) {
  if (blinded && user && role === "admin") return "#/progress";
  return blinded || role === "rater" ? "#/study" : manifest ? "#/review" : "#/worklist";
}

/** In place of a screen that could not be opened. Esc leads to the first screen of its place. */
function failed(error, place, signal) {
  const hash = `#/${place.toLowerCase()}`;
  const back = {
    keys: ["Escape"],
    label: place,
    does: `Back to the ${place.toLowerCase()}`,
    run: () => (location.hash = hash),
  };
  useCommands([back], signal);
  return failure(error, location.hash !== hash && commandButton(back, ".quiet"));
}

async function show(session) {
  const left = showing;
  if (location.hash === left.hash) return;
  if (!(await left.mayLeave())) return location.replace(left.hash);
  if (left !== showing) return show(session);

  const routes = routesFor(session);
  const path = location.hash.slice(1);
  const [pattern, place, screen] = routes.find(([each]) => each.test(path)) ?? [];
  if (!screen) return location.replace(home(session));

  left.stop.abort();
  for (const question of document.querySelectorAll("dialog")) question.close();
  const visit = (showing = { hash: location.hash, stop: new AbortController(), mayLeave: async () => true });
  const context = { session, signal: visit.stop.signal, beforeLeaving: (check) => (visit.mayLeave = check) };
  showPlaces(routes, place);
  main.inert = true;
  const content = await screen(context, ...pattern.exec(path).slice(1)).catch((error) =>
    failed(error, place, context.signal),
  );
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
  const session = await signIn();
  fill(
    document.getElementById("account"),
    button(".quiet", { onclick: showKeys }, "Keys", el("kbd", "?")),
    session.user && el("span.user", { title: `Signed in as ${session.role}` }, session.user),
    session.login && button(".quiet", { onclick: signOut }, "Sign out"),
  );
  addEventListener("hashchange", () => show(session));
  addEventListener("check-session", () => resume(session));
  await show(session);
}

addEventListener("unhandledrejection", ({ reason }) => notify(reason.message, "bad"));
// A film dropped beside the worklist would otherwise take the page's place.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
start().catch((error) => fill(main, failure(error)));
