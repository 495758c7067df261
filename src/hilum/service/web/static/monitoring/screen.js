// Whether each scanner's films, and their readings, are still as they were at first.

import { call, get } from "../app/api.js";
import { button, el, fill } from "../app/dom.js";
import { ask } from "../app/notices.js";
import { capital, day, joined, plural } from "../app/words.js";
import { exportButton } from "../review/export.js";

const STATES = { learning: "Learning its baseline", steady: "No shift", shifted: "Shifted" };
const SHARES = ["urgent", "abnormal", "routine", "uncertain", "refused"];
const PERCENT = new Intl.NumberFormat(undefined, { style: "percent" });

export async function monitoringScreen() {
  const body = el(".monitoring");
  async function show() {
    const { scanners, weeks } = await get("monitoring");
    if (!scanners.length) return fill(body, el("p.empty", "No film has been read yet."));
    fill(
      body,
      el("h2", "Scanners"),
      scanners.map((each) => scannerCard(each, show)),
      byWeek(scanners, weeks),
    );
  }
  await show();
  const exports = el(
    ".row.exports",
    exportButton("Export readings", "readings", {}),
    exportButton("Export with films and headers", "readings", { identified: true }),
  );
  return el(".page", el("header", el("h1", "Monitoring"), exports), body);
}

function scannerCard({ name, films, state, measures }, refresh) {
  const shifts = measures.flatMap(({ label, flags }) =>
    flags.filter(({ active }) => active).map(({ rose }) => `${label} ${rose ? "rose" : "fell"}`),
  );
  async function restart() {
    const effect = el("p", "Its flags end, and its next 200 films become what later ones are compared with.");
    if ((await ask(`Accept the change of ${name}?`, effect, ["Go back", "Accept"])) !== "Accept") return;
    await call("monitoring/baseline", { method: "POST", json: { scanner: name } });
    await refresh();
  }
  const badge = el(`span.badge.${state === "shifted" ? "urgent" : ""}`, STATES[state]);
  const headings = [
    el("th", "Mean of"),
    el("th.number", "First films"),
    el("th.number", "Latest films"),
    el("th", "Flags"),
  ];
  return el(
    "details.card",
    { open: state === "shifted" || null },
    el(
      "summary",
      el("b", name),
      badge,
      el("span.muted", joined(plural(films, "film"), capital(shifts.join(", ")))),
    ),
    measures.length > 0 &&
      el("table", el("thead", el("tr", headings)), el("tbody", measures.map(measureRow))),
    state === "shifted" && button("", { onclick: restart }, "Start a new baseline"),
  );
}

function measureRow({ label, kind, baseline, latest, flags }) {
  const number = (value) =>
    el("td.number", value == null ? "–" : kind === "quality" ? value.toFixed(2) : PERCENT.format(value));
  const flag = ({ rose, active, week, film }) =>
    el(
      `div.${active ? "problem" : "muted"}`,
      `${rose ? "Rose" : "Fell"} by the week of ${monday(week)}${active ? "" : ", and is back"}`,
      film && [" · ", el("a", { href: `#/film/${film}` }, `film ${film}`)],
    );
  return el("tr", el("td", capital(label)), number(baseline), number(latest), el("td", flags.map(flag)));
}

function byWeek(scanners, weeks) {
  const rows = el("tbody");
  const show = () => fill(rows, weeks.filter(({ scanner }) => scanner === (menu.value || null)).map(weekRow));
  const menu = el(
    "select",
    { "aria-label": "Scanner", onchange: show },
    el("option", { value: "" }, "All scanners"),
    scanners.map(({ name }) => el("option", { value: name }, name)),
  );
  show();
  const numbers = ["Films", ...SHARES.map(capital), "Highest probability", "Reviewers agreed"];
  const head = el(
    "tr",
    el("th", "Week of"),
    numbers.map((text) => el("th.number", text)),
  );
  return [el(".row", el("h2", "By week"), menu), el("table.weeks", el("thead", head), rows)];
}

function weekRow({ week, films, shares, probability, reviewed, agreed }) {
  const numbers = [
    films.toLocaleString(),
    ...SHARES.map((kind) => PERCENT.format(shares[kind])),
    probability == null ? "–" : PERCENT.format(probability),
    reviewed ? `${agreed} of ${reviewed}` : "–",
  ];
  return el(
    "tr",
    el("td.when", monday(week)),
    numbers.map((text) => el("td.number", text)),
  );
}

function monday(week) {
  return day(`${week}T00:00`); // a bare date would be taken as UTC
}
