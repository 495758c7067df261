// A film's marks while they are edited: undo, and saving as they change.
//
// Marks are never changed in place, so the history is a list of them.

import { call } from "../app/api.js";
import { el } from "../app/dom.js";
import { ask } from "../app/notices.js";

const RETRY = 2000;
const PATIENCE = 20000;
const REFUSED = [409, 413, 422];

export class Draft extends EventTarget {
  /** How saving stands, in words. The events `marks` and `status` tell of a change in either. */
  status = "";
  #past = [];
  #future = [];
  #saving = null;
  #timer;
  #unanswered = null; // marks that the server may or may not have

  constructor(path, query, rater, { marks, version }, signal) {
    super();
    Object.assign(this, { path, query, rater, marks, version, signal, saved: marks });
    addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault(), { signal });
  }

  get unsaved() {
    return this.marks !== this.saved || Boolean(this.#unanswered);
  }

  change(changes) {
    const marks = { ...this.marks, ...changes };
    if (JSON.stringify(marks) === JSON.stringify(this.marks)) return;
    this.#past.push(this.marks);
    this.#future = [];
    this.#become(marks);
  }

  undo() {
    this.#step(this.#past, this.#future);
  }

  redo() {
    this.#step(this.#future, this.#past);
  }

  /** Resolves to whether these marks are on the server. One save is under way at a time. */
  save() {
    return (this.#saving ??= this.#saveAll().finally(() => (this.#saving = null)));
  }

  #step(from, to) {
    if (!from.length) return;
    to.push(this.marks);
    this.#become(from.pop());
  }

  #become(marks) {
    this.marks = marks;
    this.dispatchEvent(new Event("marks"));
    this.#tell("Saving");
    this.save();
  }

  #tell(status) {
    this.status = status;
    this.dispatchEvent(new Event("status"));
  }

  async #saveAll() {
    clearTimeout(this.#timer);
    try {
      while (this.unsaved) if (!(await this.#send())) return false;
      if (this.status) this.#tell("Saved");
      return true;
    } catch (error) {
      this.#tell(`Not saved: ${error.message}`);
      if (error.status !== 409) this.#timer = setTimeout(() => this.signal.aborted || this.save(), RETRY);
      return false;
    }
  }

  /** Marks whose answer was lost go again before any newer ones, since only that tells the version. */
  async #send() {
    const { version, rater, query } = this;
    const marks = (this.#unanswered ??= this.marks);
    try {
      const [json, signal] = [{ version, rater, marks }, AbortSignal.timeout(PATIENCE)];
      const response = await call(this.path, { method: "PUT", query, json, signal });
      Object.assign(this, await response.json(), { saved: marks });
      this.#unanswered = null;
      return true;
    } catch (error) {
      if (REFUSED.includes(error.status)) this.#unanswered = null;
      if (error.status !== 409) throw error;
      return this.#settle(error);
    }
  }

  /** Let the person choose between their marks and those saved meanwhile. Undo brings back the others. */
  async #settle(conflict) {
    const theirs = await (await call(this.path, { query: this.query })).json();
    const explanation = el(
      "p",
      "Your last change is not saved. Look at their marks, and undo to get yours back, or replace theirs now.",
    );
    const choice = await ask(`${theirs.rater} has changed this film`, explanation, [
      "Show theirs",
      "Replace with mine",
    ]);
    if (!choice) throw conflict;
    Object.assign(this, { version: theirs.version, saved: theirs.marks });
    if (choice !== "Show theirs") return true;
    this.#past.push(this.marks);
    this.marks = theirs.marks;
    this.dispatchEvent(new Event("marks"));
    this.#tell(`Saved by ${theirs.rater}`);
    return false;
  }
}
