// Moving from film to film. It follows the worklist as the server has it now, and outlasts a reload.

import { get, watch } from "../app/api.js";
import { query } from "./filters.js";

/** `readUntil` is the time of the latest reading in the list that was last seen, and `opened` the films since. */
let progress = JSON.parse(sessionStorage.getItem("progress")) ?? { readUntil: null, opened: [] };

function remember(changes) {
  sessionStorage.setItem("progress", JSON.stringify((progress = { ...progress, ...changes })));
}

export function sawList({ read_until }) {
  remember({ readUntil: read_until, opened: [] });
}

export function sawFilm(id) {
  remember({ opened: [...progress.opened.filter((each) => each !== id), id], last: id });
}

export function lastFilm() {
  return progress.last;
}

/** The id of the film before this one, or null. */
export async function previousFilm(id) {
  return (await get(`films/${id}/neighbours`, asked())).previous;
}

/** The id of the film to see next, or null. A more urgent one that has arrived meanwhile comes first. */
export async function nextFilm(id) {
  const neighbours = await get(`films/${id}/neighbours`, asked());
  return unopened(neighbours).find(({ ahead }) => ahead)?.film.id ?? neighbours.next;
}

/** Give `show` the urgent films that have arrived since the list was seen, whenever they change. */
export function watchArrivals(id, show, signal) {
  watch(`films/${id}/neighbours`, asked, (neighbours) => show(unopened(neighbours)), signal);
}

function asked() {
  return { ...query(), read_after: progress.readUntil };
}

function unopened({ arrived, read_until }) {
  if (progress.readUntil == null) remember({ readUntil: read_until });
  return arrived.filter(({ film }) => !progress.opened.includes(film.id));
}
