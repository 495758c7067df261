// What can be done with the film on screen.

import { call } from "../app/api.js";
import { el } from "../app/dom.js";
import { title } from "../app/film.js";
import { onceSeen } from "../app/finishing.js";
import { ask, notify, offerUndo } from "../app/notices.js";
import { nextFilm, previousFilm } from "../worklist/sequence.js";

/** The commands, by name. `view` has `seen`, and `failed` if the film itself could not be shown. */
export function actionsOn(film, view, { session, signal }) {
  const go = (hash) => signal.aborted || (location.hash = hash);
  const open = (id) => go(id ? `#/film/${id}` : "#/worklist");
  const onward = async () => open(await nextFilm(film.id));
  const setDone = (done, seen) => call(`films/${film.id}`, { method: "PATCH", json: { done, seen } });

  async function change(done, did) {
    await setDone(done, film.outcome);
    offerUndo(`${title(film)}: ${did}`, async () => {
      await setDone(!done);
      location.hash = `#/film/${film.id}`;
      dispatchEvent(new Event("film-changed"));
    });
  }

  async function finish() {
    if (view.failed && film.priority && !(await mayFinishUnseen())) return;
    await change(true, "marked as done");
    await onward();
  }

  async function reopen() {
    await change(false, "back among the films to do");
    dispatchEvent(new Event("film-changed"));
  }

  async function remove() {
    const warning = el(
      "p",
      "Its reading, pictures and reviews go with it, for good. Results already sent stay in the PACS.",
    );
    if ((await ask(`Delete the film of ${title(film)}?`, warning, ["Keep", "Delete"])) !== "Delete") return;
    await call(`films/${film.id}`, { method: "DELETE" });
    notify(`${title(film)}: the film is deleted`);
    open(null);
  }

  const alreadyDone = () => notify("this film is already done");
  const back = async () => open(await previousFilm(film.id));
  return {
    back: { keys: ["Escape"], label: "Worklist", does: "Back to the worklist", run: () => open(null) },
    previous: { keys: ["K", "ArrowLeft"], label: "Previous", does: "Previous film", run: back },
    next: { keys: ["J", "ArrowRight"], label: "Next", does: "Next film", run: onward },
    finish: {
      keys: ["Enter"],
      label: "Done",
      does: "Mark as done, and open the next",
      run: film.done ? alreadyDone : onceSeen(view, finish),
    },
    reopen: film.done && {
      keys: ["Shift+Enter"],
      label: "Reopen",
      does: "Put the film back among those to do",
      run: reopen,
    },
    review: {
      keys: ["R"],
      label: "Review",
      does: "Correct the findings",
      run: () => go(`#/review/worklist/${film.id}`),
    },
    timeline: {
      keys: ["P"],
      label: "All films",
      does: "The patient's films over time",
      run: () => go(`#/patient/${film.id}`),
    },
    remove: session.role === "admin" && {
      keys: ["Delete"],
      label: "Delete",
      does: "Delete the film",
      run: remove,
    },
  };
}

async function mayFinishUnseen() {
  const warning = el("p", "Its picture could not be shown, so you have seen only its reading.");
  return (await ask("Mark this film as done?", warning, ["Go back", "Mark as done"])) === "Mark as done";
}
