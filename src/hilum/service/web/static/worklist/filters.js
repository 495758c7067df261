// The worklist's search and filters. They last while the page is open, and never enter its address.

import { button, el, fill } from "../app/dom.js";

const HOUR = 3600e3;
const GROUPS = {
  All: [],
  Suspected: ["positive"],
  Uncertain: ["uncertain"],
  "None found": ["negative"],
  Waiting: ["waiting"],
  "Not read": ["unsuitable", "error", "skipped"],
};
const MENUS = {
  done: ["State", { false: "To do", true: "Done", "": "To do or done" }],
  hours: ["Arrival", { "": "Any time", 1: "Last hour", 24: "Last 24 hours", 168: "Last 7 days" }],
  view: ["View", { "": "Any view", PA: "PA", AP: "AP" }],
  order: ["Order", { urgency: "Most urgent first", newest: "Newest first", oldest: "Oldest first" }],
};

export const chosen = {
  search: "",
  group: "All",
  done: "false",
  hours: "",
  view: "",
  order: "urgency",
  offset: 0,
};

export function query() {
  const { group, hours, ...rest } = chosen;
  const minute = Math.floor(Date.now() / 60e3) * 60e3; // so that polls in between are alike
  return { ...rest, outcomes: GROUPS[group], since: hours && new Date(minute - hours * HOUR).toISOString() };
}

/** The bar, its search field, and a function that shows how many films each outcome has. */
export function filterBar(onchange) {
  const choose = (name, value) => {
    Object.assign(chosen, { [name]: value, offset: 0 });
    onchange();
  };
  const search = el("input", {
    type: "search",
    value: chosen.search,
    maxlength: 200,
    placeholder: "Search name, id or accession",
    "aria-label": "Search",
    oninput: () => choose("search", search.value),
    onkeydown: ({ key }) => ["Enter", "ArrowDown"].includes(key) && setTimeout(() => search.blur()),
  });
  const menus = Object.entries(MENUS).map(([name, [label, options]]) =>
    el(
      "select",
      { "aria-label": label, onchange: ({ target }) => choose(name, target.value) },
      Object.entries(options)
        .sort(([a], [b]) => Boolean(a) - Boolean(b))
        .map(([value, text]) => el("option", { value, selected: value === chosen[name] }, text)),
    ),
  );
  const groups = el(".group", { role: "group", "aria-label": "Outcome" });

  function showCounts(counts) {
    const tab = ([name, outcomes]) => {
      const count = (outcomes.length ? outcomes : Object.keys(counts)).reduce(
        (sum, each) => sum + counts[each],
        0,
      );
      const attributes = { "aria-pressed": name === chosen.group, onclick: () => choose("group", name) };
      return button("", attributes, name, el("span.count", count.toLocaleString()));
    };
    fill(groups, Object.entries(GROUPS).map(tab));
  }

  return { element: el(".filters", el(".row", search, menus), groups), search, showCounts };
}
