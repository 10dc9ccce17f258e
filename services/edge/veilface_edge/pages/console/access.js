// A person's access to an engine: the operator's say, apart from their consent.

import { path } from "../api.js";
import { ask } from "../dialogs.js";
import { badge, button, el, field, fill, quiet, row, slot, theirs, timeZone, when } from "../dom.js";
import { Said } from "../words.js";
import { dayOf, monthAfter, startOf } from "./days.js";
import { nameOf } from "./names.js";
import { changes, isEmpty, named, options, small, tick } from "./parts.js";
import { denial } from "./reasons.js";

export function describeAccess({ access }) {
  const line = ({ engine, from, until, reason }) =>
    el(
      "div",
      {},
      theirs(engine),
      " ",
      reason && badge("bad", denial(reason)),
      from && small("from ", when(from)),
      until && small("until ", when(until)),
    );
  const limits = access.filter(({ from, until, reason }) => from || until || reason);
  return limits.length ? limits.map(line) : small("Not limited");
}

// It reads only what was changed, so that a time of day which a program set stays.
export function datesEditor({ from, until } = {}) {
  const limits = { type: "date", min: "1970-01-03", max: "9998-12-30" };
  const fields = [
    field("First day of access (optional)", { ...limits, value: from && dayOf(new Date(from)) }),
    field("Last day of access (optional)", { ...limits, value: until && dayOf(new Date(Date.parse(until) - 1)) }),
  ];
  const [first, last] = fields.map((node) => node.lastChild);
  const moments = () => ({
    from: first.value ? startOf(first.value).toISOString() : null,
    until: last.value ? startOf(last.value, 1).toISOString() : null,
  });
  const before = moments();

  function read() {
    if (first.value && last.value && last.value < first.value) throw new Said("The last day comes before the first.");
    return changes(before, moments());
  }

  // From today, for someone who has lapsed.
  const renew = () => (last.value = monthAfter([last.value, dayOf(new Date())].sort().at(-1)));
  const more = row(button("Add a month", renew, "small"), small(`Days are those of ${timeZone}.`));
  return { node: [el("div", { class: "pair" }, fields), more], read };
}

export async function changeAccess(api, { id }, reload) {
  const [person, hosted] = await Promise.all([api.get(path`people/${id}`), api.hostedIds()]);
  if (!hosted.length) throw new Said("Access is set at an engine with a gallery here, and this key has none.");
  const usual = [...person.access.map(({ engine }) => engine), ...person.engines].find((each) => hosted.includes(each));
  const [menu, settings] = [field("At", { onchange: draw }, "select", options(named(hosted), usual)), slot()];
  let read;

  function draw() {
    const { suspended = false, ...times } = person.access.find(({ engine }) => engine === menu.lastChild.value) ?? {};
    const dates = datesEditor(times);
    read = (data) => ({ ...dates.read(), ...changes({ suspended }, { suspended: data.has("suspended") }) });
    fill(settings, dates.node, tick("Suspended", "suspended", suspended));
  }

  draw();
  const effect = quiet("Without access they are not let in. Nothing is erased, and their consent stays as it is.");
  ask(`Access of ${nameOf(person)}`, [menu, settings, effect], "Save", async (data) => {
    if (isEmpty(read(data))) return;
    await api.send("PUT", path`people/${id}/access/${menu.lastChild.value}`, read(data)).finally(reload);
  });
}
