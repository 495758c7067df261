// The worklist's search and filters. They last as long as the tab, and never enter its address.

import { button, el, fill } from "../app/dom.js";
import { capital } from "../app/words.js";

const HOUR = 3600e3;
const GROUPS = {
  All: {},
  Urgent: { priorities: ["urgent"] },
  Abnormal: { priorities: ["abnormal"] },
  Routine: { priorities: ["routine"] },
  Waiting: { outcomes: ["waiting"] },
  "Not read": { outcomes: ["unsuitable", "error", "skipped"] },
};
const MENUS = {
  finding: ["Finding", { "": "Any finding" }],
  done: ["State", { false: "To do", true: "Done", "": "To do or done" }],
  hours: ["Arrival", { "": "Any time", 1: "Last hour", 24: "Last 24 hours", 168: "Last 7 days" }],
  view: ["View", { "": "Any view", PA: "PA", AP: "AP" }],
  order: ["Order", { urgency: "Most urgent first", newest: "Newest first", oldest: "Oldest first" }],
};
const NONE = { group: "All", finding: "", hours: "", view: "" };

/** `searchedState` takes the place of `done` while there is a search, which must find a patient who is done. */
export const chosen = {
  ...NONE,
  done: "false",
  order: "urgency",
  ...JSON.parse(sessionStorage.getItem("filters")),
  search: "",
  searchedState: "",
  offset: 0,
};

function nameInUse(name) {
  return name === "done" && chosen.search.trim() ? "searchedState" : name;
}

export function query() {
  const { search, group, finding, hours, view, order } = chosen;
  const minute = Math.floor(Date.now() / 60e3) * 60e3; // so that polls in between are alike
  const since = hours && new Date(minute - hours * HOUR).toISOString();
  return { search, ...GROUPS[group], finding, done: chosen[nameInUse("done")], since, view, order };
}

export function isNarrowed() {
  return Object.entries(NONE).some(([name, value]) => chosen[name] !== value);
}

/** The bar, its search field, `show` for a list's counts and findings, and `widen`, which clears the filters. */
export function filterBar(onchange) {
  function choose(changes) {
    Object.assign(chosen, changes, { offset: 0 });
    sessionStorage.setItem("filters", JSON.stringify({ ...chosen, search: "" })); // it may name a patient
    showChosen();
    onchange();
  }

  function showChosen() {
    for (const [name, menu] of Object.entries(menus)) menu.value = chosen[nameInUse(name)];
  }

  const search = el("input", {
    type: "search",
    value: chosen.search,
    maxlength: 200,
    placeholder: "Search name, id or accession",
    "aria-label": "Search",
    oninput: () => choose({ search: search.value, searchedState: "" }),
    onkeydown: ({ key }) => ["Enter", "ArrowDown"].includes(key) && setTimeout(() => search.blur()),
  });
  const menu = (name, [label, choices]) =>
    el(
      "select",
      { "aria-label": label, onchange: ({ target }) => choose({ [nameInUse(name)]: target.value }) },
      options(choices),
    );
  const menus = Object.fromEntries(Object.entries(MENUS).map(([name, each]) => [name, menu(name, each)]));
  const tabs = Object.keys(GROUPS).map((group) =>
    button("", { onclick: () => choose({ group }) }, group, el("span.count")),
  );
  let shownFindings;

  function show({ counts, priorities, findings }) {
    Object.entries(GROUPS).forEach(([name, group], index) => {
      const [among, of] = group.priorities
        ? [group.priorities, priorities]
        : [group.outcomes ?? Object.keys(counts), counts];
      tabs[index].lastChild.textContent = among.reduce((sum, each) => sum + of[each], 0).toLocaleString();
      tabs[index].setAttribute("aria-pressed", name === chosen.group);
    });
    if (JSON.stringify(findings) === shownFindings) return; // or a menu that is open would close
    shownFindings = JSON.stringify(findings);
    fill(menus.finding, options({ ...MENUS.finding[1], ...findings }));
    showChosen();
  }

  showChosen();
  const groups = el(".group", { role: "group", "aria-label": "Priority" }, tabs);
  const element = el(".filters", el(".row", search, Object.values(menus)), groups);
  return { element, search, show, widen: () => choose(NONE) };
}

function options(choices) {
  return Object.entries(choices)
    .sort(([a], [b]) => Boolean(a) - Boolean(b))
    .map(([value, text]) => el("option", { value }, capital(text)));
}
