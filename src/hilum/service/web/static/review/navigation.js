// Moving from one film of a queue to another, and setting a film aside.

import { call, get } from "../app/api.js";
import { offerUndo } from "../app/notices.js";
import { fileName } from "../app/words.js";

/** Only a manifest names its films by path. A patient's id may hold a slash too. */
export function shortName(base, name) {
  return base === "review/manifest" ? fileName(name) : name;
}

/** A person's place in the queue at `base`. Nothing moves them once `signal` says that they have left. */
export class Navigation {
  constructor(base, rater, signal) {
    Object.assign(this, { base, query: { rater }, signal });
  }

  path(key) {
    return `${this.base}/films/${key}`;
  }

  /** The address of a film, or of the queue without a `key`. */
  hash(key) {
    return key ? `#/${this.base}/${key}` : `#/${this.base}`;
  }

  go(key) {
    if (!this.signal.aborted) location.hash = this.hash(key);
  }

  /** The server chooses at this moment, so it knows of new films, and of those that others have opened. */
  async nextFree(after) {
    const response = await call(`${this.base}/next`, { method: "POST", query: { ...this.query, after } });
    return (await response.json()).key;
  }

  /** Say what was done with a film, and offer `undo`, which leads back to it. */
  tell(key, text, undo) {
    offerUndo(text, async () => {
      await undo();
      location.hash = this.hash(key);
    });
  }

  async setAside(key, name) {
    await this.putAside(key, true);
    this.tell(key, `“${shortName(this.base, name)}” is set aside`, () => this.putAside(key, false));
  }

  putAside(key, aside) {
    return call(`${this.path(key)}/aside`, { method: "PUT", query: this.query, json: { aside } });
  }

  /** The film's `place` is asked for anew at each press, since films come and go. The old one serves without a server. */
  commands(key, place) {
    const now = () => get(`${this.path(key)}/place`, this.query).catch(() => place);
    const to = (neighbour) => async () => this.go((await now())[neighbour]);
    return [
      { keys: ["Q"], label: "Queue", does: "Back to the queue", run: () => this.go() },
      { keys: ["K"], label: "Previous", does: "Previous film", run: to("previous") },
      { keys: ["J"], label: "Skip", does: "Next film, without finishing this one", run: to("next") },
    ];
  }
}
