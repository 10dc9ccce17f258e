// The front desk's reports: who came in between two times, and a month's visits.

import { badge, count, el, empty, field, quiet, theirs, timeZone, when } from "../dom.js";
import { live } from "../live.js";
import { Said } from "../words.js";
import { saveCsv } from "./csv.js";
import { dayOf, startOf } from "./days.js";
import { asked, doorMenu, engineMenu, filterForm } from "./filters.js";
import { nameOf, personLink } from "./names.js";
import { action, heading, listing, small, table } from "./parts.js";

const visitor = (person) =>
  person ? personLink({ id: person.id, name: !person.erased && nameOf(person) }) : "Opened by hand";
const PERSON = {
  Name: ({ person }) => (!person ? "(opened by hand)" : person.erased ? "(erased)" : person.name),
  "External id": ({ person }) => person?.external_id,
  "Person's id": ({ person }) => person?.id,
};
const local = (moment) => `${dayOf(new Date(moment))} ${new Date(moment).toTimeString().slice(0, 8)}`;

// A report is of one door or one engine.
async function place(api) {
  const { door, engine } = asked();
  if (door || engine) return door ? { door } : { engine };
  const all = await api.engineIds();
  if (all.length === 1) return { engine: all[0] };
  throw new Said("Choose a door or an engine.");
}

function between(api) {
  const today = dayOf(new Date());
  const times = () => ({ since: `${today}T00:00`, until: `${dayOf(startOf(today, 1))}T00:00`, ...asked() });

  async function query() {
    const [since, until] = [times().since, times().until].map((text) => new Date(text));
    if (!(since < until)) throw new Said("Give two times, the earlier first.");
    return { ...(await place(api)), since: since.toISOString(), until: until.toISOString() };
  }

  const columns = {
    Time: (v) => when(v.at, "medium"),
    Person: (v) => [visitor(v.person), v.person?.external_id && small(theirs(v.person.external_id))],
    Where: (v) => theirs(v.door ?? v.engine),
    Orders: (v) => v.failed_orders > 0 && badge("warn", `${v.failed_orders} of ${v.grants} failed`),
  };
  const cells = {
    [`Time (${timeZone})`]: (v) => local(v.at),
    ...PERSON,
    Door: (v) => v.door,
    Engine: (v) => v.engine,
    Grants: (v) => v.grants,
    "Failed orders": (v) => v.failed_orders,
  };
  const time = (label, name) => field(label, { name, type: "datetime-local", value: times()[name], required: true });
  return {
    fields: [time("From", "since"), time("Until", "until")],
    view: listing(api, "visits", columns, "No one came in between those times.", { query }),
    download: async () => saveCsv("visits.csv", cells, await api.all("visits", await query())),
    meaning: `Times are those of ${timeZone}.`,
  };
}

function byMonth(api) {
  const month = () => asked().month ?? dayOf(new Date()).slice(0, 7);

  async function load() {
    if (!/^2\d{3}-(0[1-9]|1[0-2])$/.test(month()))
      throw new Said("Give the month as its year and number, such as 2026-03.");
    const query = { ...(await place(api)), month: month(), timezone: timeZone, limit: 1000 };
    const report = await api.get("visits/month", query);
    for (let page = report; page.next_cursor; report.items.push(...page.items))
      page = await api.get("visits/month", { ...query, cursor: page.next_cursor });
    report.items.sort((one, other) => nameOf(one.person).localeCompare(nameOf(other.person)));
    return report;
  }

  const visitsOf = ({ visits, failed }) => [
    String(visits),
    failed > 0 && small(`in ${failed}, every order to open failed`),
  ];
  const days = ({ days }) =>
    Object.keys(days)
      .sort()
      .map((day) => Number(day.slice(8)))
      .join(", ");
  const draw = (report) =>
    report.visits
      ? [
          el("p", {}, `${count(report.visits, "visit")} by ${count(report.people, "person", "people")}.`),
          el("h2", {}, "By person"),
          table({ Person: (p) => visitor(p.person), Visits: visitsOf, "On days": days }, report.items),
          el("h2", {}, "By day"),
          table(
            { Day: (d) => d.day, Visits: visitsOf, People: (d) => String(d.people) },
            report.days.filter((d) => d.visits),
          ),
        ]
      : empty("No one came in that month.");

  async function download() {
    const report = await load();
    const daily = Object.fromEntries(report.days.map(({ day }) => [day, (p) => p.days[day] ?? 0]));
    saveCsv(
      `visits-${report.month}.csv`,
      { ...PERSON, Visits: (p) => p.visits, Failed: (p) => p.failed, ...daily },
      report.items,
    );
  }

  return {
    fields: [
      el("input", { type: "hidden", name: "report", value: "month" }),
      field("Month", { name: "month", type: "month", value: month(), required: true }),
    ],
    // It reads every grant of the month.
    view: live(load, draw, { isCostly: () => true }),
    download,
    meaning: `Days are those of ${timeZone}. Openings by hand are left out.`,
  };
}

export function visits(api) {
  const isMonthly = asked().report === "month";
  const { fields, view, download, meaning } = (isMonthly ? byMonth : between)(api);
  const other = el("a", { class: "button" }, isMonthly ? "Between two times" : "By month");

  function carryOver() {
    const { door = "", engine = "" } = asked();
    other.href = `#visits?${new URLSearchParams({ door, engine, report: isMonthly ? "" : "month" })}`;
  }

  carryOver();
  return [
    heading("Front desk", other, action("Download as CSV", download, "")),
    filterForm([doorMenu(api), engineMenu(api), fields], "Show", { restart: () => (carryOver(), view.restart()) }),
    view,
    quiet("A visit is one person's grants at one door, each within two minutes of the one before. ", meaning),
  ];
}
