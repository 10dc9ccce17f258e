import { path } from "../api.js";
import { badge, download, el, row, theirs, when } from "../dom.js";
import { live } from "../live.js";
import { asked } from "./filters.js";
import { Names, personLink } from "./names.js";
import { action, code, glossary, heading, listing, small, table } from "./parts.js";

const STATES = {
  unsearchable: "No search can match what was erased. Its encrypted traces are still being removed.",
  purged: "It is gone from the live system. A backup from before may still hold it, encrypted.",
  shredded: "The keys that could open those backups are destroyed too, after a rotation.",
};
const ERASED = { person: "Everything", photo: "A photo", consent: "The consent", engine: "The whole engine" };

export function erasures(api) {
  const names = new Names(api);
  const read = (id) => api.get(path`erasures/${id}`);
  const complete = async (receipt) => ({
    ...receipt,
    person: receipt.person_id && (await names.person(receipt.person_id)),
  });
  const columns = {
    Asked: (r) => when(r.requested_at),
    Erased: (r) => [ERASED[r.erased], r.engine && [r.erased === "engine" ? " " : " to ", theirs(r.engine)]],
    Person: (r) => r.person && [personLink(r.person), !r.person.name && small(code(r.person_id))],
    State: (r) => [
      badge(r.state === "unsearchable" ? "warn" : "good", r.state),
      r.unconfirmed_engines.length > 0 && small("not yet confirmed by ", theirs(r.unconfirmed_engines.join(", "))),
    ],
    Purged: (r) => when(r.purged_at),
    Shredded: (r) => when(r.shredded_at),
    "": (r) => row(action("Signed receipt", async () => download(`receipt-${r.id}.json`, await read(r.id)))),
  };
  const [{ id }, meanings] = [asked(), glossary("The states of an erasure, in order", STATES)];
  if (id) {
    const one = live(
      () => read(id).then(complete),
      (receipt) => table(columns, [receipt]),
    );
    return [heading("Receipt", el("a", { class: "button", href: "#erasures" }, "All erasures")), one, meanings];
  }
  const query = () => ({ newest_first: true });
  return [
    heading("Erasures"),
    listing(api, "erasures", columns, "Nothing has been erased yet.", { query, complete }),
    meanings,
  ];
}
