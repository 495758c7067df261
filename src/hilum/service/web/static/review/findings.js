// The findings of the film that is being marked: which are listed, which is selected, and what is said of each.

import { findingIn } from "./marks.js";
import { blankMask, isPainted } from "./runs.js";

const ABNORMAL = "abnormal";

export class Findings {
  onchoose = () => {};
  #chosen = new Set();

  /** The finding that is selected at first is one that has something to correct on the film, if any has. */
  constructor(film, autosave) {
    Object.assign(this, { film, autosave, all: film.findings, blank: blankMask(film.mask_size) });
    this.current = this.listed.find((each) => this.isLocated(each)) ?? this.listed[0];
    autosave.addEventListener("theirs", () => autosave.theirs.findings.forEach((each) => this.include(each)));
  }

  /** Those that are shown. One that a person has called absent is left out, unless it was shown before. */
  get listed() {
    const isMarked = (finding) =>
      ["present", "unknown"].includes(this.#ownAnswer(finding)) || this.isLocated(finding);
    return this.all.filter(
      (each) => each.listed || this.#chosen.has(each) || each === this.current || isMarked(each),
    );
  }

  /** The finding of that name, which is added if it is new. */
  include(offered) {
    const known = this.all.find(({ name }) => name === offered.name);
    if (!known) this.all = [...this.all, { proposal: {}, ...offered }];
    return known ?? this.all.at(-1);
  }

  choose(finding) {
    this.#chosen.add(this.current).add(finding);
    this.current = finding;
    this.onchoose();
  }

  marks(finding = this.current) {
    return findingIn(this.autosave.marks, finding.name);
  }

  /** The person's mask, or else the proposal; null if there is neither. */
  mask(finding = this.current) {
    return this.marks(finding).mask ?? finding.proposal.mask ?? null;
  }

  isLocated(finding) {
    return this.marks(finding).boxes?.length > 0 || isPainted(this.mask(finding));
  }

  /** What a person has said: `present`, `absent`, `unknown` or null. Any named finding is an abnormality. */
  answer(finding) {
    const isNamed = (each) => each.built_in && this.#ownAnswer(each) === "present";
    return finding.name === ABNORMAL && this.all.some(isNamed) ? "present" : this.#ownAnswer(finding);
  }

  /** What is proposed, as it is now shown. Where the model is uncertain, only pneumonia's marks propose it. */
  proposed(finding) {
    const { presence } = finding.proposal;
    if (presence === "uncertain" && finding.name !== "pneumonia") return presence;
    const boxes = this.marks(finding).boxes?.map(({ type }) => ({ type }));
    return this.isShownBy(finding, { boxes, mask: this.mask(finding) }) ? "present" : presence;
  }

  /** Whether a person's box or mask among `marks` shows the finding. The server decides by the same rule. */
  isShownBy({ name }, { boxes, mask }) {
    const counts = ({ origin, type }) =>
      origin !== "model" && (name !== "pneumonia" || this.film.pneumonia_types.includes(type.toLowerCase()));
    return isPainted(mask) || Boolean(boxes?.some(counts));
  }

  /** The finding's marks with an answer. One that is absent or unknown loses its boxes and its mask. */
  answered(finding, presence) {
    if (presence === "present") return { ...this.marks(finding), presence };
    const hasMask = this.mask(finding) || finding.name === "pneumonia";
    return { presence, boxes: [], mask: hasMask ? this.blank : null };
  }

  /** Change the selected finding. A box or a stroke takes back an earlier `absent` or `unknown`. */
  edit(changes) {
    const marks = { ...this.marks(), ...changes };
    if (marks.presence !== "present" && this.isShownBy(this.current, marks)) marks.presence = null;
    this.update({ [this.current.name]: marks });
  }

  /** Replace the marks of some findings, by name, as one step. */
  update(findings) {
    this.autosave.change({ findings: { ...this.autosave.marks.findings, ...findings } });
  }

  #ownAnswer(finding) {
    return this.isShownBy(finding, this.marks(finding)) ? "present" : this.marks(finding).presence;
  }
}
