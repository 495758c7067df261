// A film's marks while they are edited: undo, saving as they change, and merging with what others have saved.

import { call, get } from "../app/api.js";
import { isSame, marksOf, merged } from "./marks.js";

const RETRY = 2000;
const TIMEOUT = 20000;
const REFUSED = [403, 404, 409, 413, 422];

/** Its events are `marks` and `status`, when either changes, and `theirs`, when another's version is taken in. */
export class Autosave extends EventTarget {
  /** How saving stands, in words. */
  status = "";
  /** The server's answer for the last version of someone else's that was taken in. */
  theirs = null;
  #past = [];
  #future = [];
  #saving = null;
  #timer;
  #unanswered = null; // marks that the server may or may not have
  #finishing = null; // the marks that finish the film, and those before

  /** `film` is the server's answer at `path`. `query` names the rater. */
  constructor(path, query, film, signal) {
    super();
    const marks = marksOf(film);
    Object.assign(this, {
      path,
      query,
      rater: query.rater,
      marks,
      saved: marks,
      version: film.version,
      signal,
    });
    addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault(), { signal });
    addEventListener("signed-in", () => this.unsaved && this.save(), { signal });
  }

  get unsaved() {
    return this.marks !== this.saved || Boolean(this.#unanswered);
  }

  change(changes) {
    const marks = { ...this.marks, ...changes };
    if (isSame(marks, this.marks)) return;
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

  /** Send the marks even if they have not changed, which brings in any version that someone has saved since. */
  refresh() {
    this.#unanswered ??= this.marks;
    return this.save();
  }

  /**
   * Mark the film done, and resolve to a function that undoes that. It resolves to nothing if that could not be
   * saved, or if someone else has changed the film: their marks must be seen first.
   */
  async finish(changes) {
    const [before, theirs] = [this.marks, this.theirs];
    this.change({ ...changes, done: true });
    this.#finishing = { marks: this.marks, before };
    if (!(await this.refresh()) || this.theirs !== theirs) return null;
    const { version } = this;
    return () => this.#put(before, version);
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
      while (this.unsaved) await this.#send();
      if (this.status)
        this.#tell(this.version === this.theirs?.version ? `Saved by ${this.theirs.rater}` : "Saved");
      return true;
    } catch (error) {
      this.#tell(`Not saved: ${error.message}`);
      if (!REFUSED.includes(error.status))
        this.#timer = setTimeout(() => this.signal.aborted || this.save(), RETRY);
      return false;
    }
  }

  #put(marks, version) {
    const [json, signal] = [{ version, marks }, AbortSignal.timeout(TIMEOUT)];
    return call(this.path, { method: "PUT", query: this.query, json, signal });
  }

  /** Marks whose answer was lost go again before any newer ones, since only that tells the version. */
  async #send() {
    const marks = (this.#unanswered ??= this.marks);
    try {
      const { version } = await (await this.#put(marks, this.version)).json();
      Object.assign(this, { version, saved: marks });
    } catch (error) {
      if (error.status === 409) this.#takeIn(await get(this.path, this.query));
      else if (!REFUSED.includes(error.status)) throw error;
      else {
        this.#unanswered = null;
        throw error;
      }
    }
    this.#unanswered = null;
  }

  /** Lay the unsaved changes over someone else's version. Undo then goes back to theirs, and no further. */
  #takeIn(film) {
    const theirs = marksOf(film);
    const mine = this.marks === this.#finishing?.marks ? this.#finishing.before : this.marks;
    const proposedMask = (name) => film.findings.find((each) => each.name === name)?.proposal.mask;
    const both = merged(this.saved, mine, theirs, proposedMask);
    const marks = isSame(both, theirs) ? theirs : both;
    Object.assign(this, { marks, saved: theirs, version: film.version, theirs: film, status: "Saving" });
    [this.#past, this.#future] = [marks === theirs ? [] : [theirs], []];
    for (const type of ["theirs", "marks"]) this.dispatchEvent(new Event(type));
  }
}
