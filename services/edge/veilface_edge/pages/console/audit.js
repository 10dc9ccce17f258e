import { badge, el, quiet, theirs, when } from "../dom.js";
import { ACTIONS } from "./audited.js";
import { asked, chosen, doorMenu, engineMenu, filterForm, menu, resolved, whoField } from "./filters.js";
import { Names, personLink } from "./names.js";
import { code, heading, listing, small } from "./parts.js";
import { denial } from "./reasons.js";

const CHOICES = { "": "Any", ...ACTIONS };

export function audit(api) {
  const names = new Names(api);

  async function query() {
    const { engine, personId } = await resolved(api, { mayBeErased: true });
    return { action: chosen("action", CHOICES), engine, door: asked().door, person_id: personId, newest_first: true };
  }

  const complete = async (entry) => ({
    ...entry,
    id: entry.sequence,
    person: entry.person_id && (await names.person(entry.person_id)),
    by: await names.actor(entry.actor),
    key: /^(key|camera)\./.test(entry.action) && (await names.actor(entry.reference)),
  });
  const detail = ([name, value]) =>
    (value ?? "") !== "" && small(name, ": ", theirs(typeof value === "string" ? value : JSON.stringify(value)));
  const columns = {
    Entry: (e) => [e.sequence.toLocaleString(), small(when(e.at, "medium"))],
    Action: (e) => [
      el("strong", {}, ACTIONS[e.action] ?? e.action),
      e.detail.outcome === "not_live" && [" ", badge("bad", "Not live")],
      e.detail.outcome === "denied" && [" ", badge("bad", denial(e.detail.reason))],
      e.key && small(theirs(e.key)),
      Object.entries(e.detail).map(detail),
    ],
    Engine: (e) => e.engine && theirs(e.engine),
    Person: (e) => e.person && [personLink(e.person), !e.person.name && small(code(e.person_id))],
    By: (e) => theirs(e.by),
  };
  const list = listing(api, "audit", columns, "Nothing of that kind has happened.", { query, complete });
  const fields = [menu("Action", "action", CHOICES), engineMenu(api), doorMenu(api), whoField()];
  const proof = api.may("admin")
    ? quiet(code("veilface audit verify"), " checks that no entry was changed or removed.")
    : quiet("These are the entries of your own engines and keys.");
  return [heading("Audit log"), filterForm(fields, "Filter", list), list, proof];
}
