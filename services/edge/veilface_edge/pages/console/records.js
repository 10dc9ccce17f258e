// The sections that read what has happened: webhook deliveries, erasure receipts and the audit log.

import { path } from "../api.js";
import {
  badge,
  button,
  count,
  download,
  el,
  empty,
  field,
  form,
  loaded,
  quiet,
  row,
  slot,
  theirs,
  when,
} from "../dom.js";
import { action, code, filled, heading, listing, small } from "./parts.js";

const newestFirst = () => ({ newest_first: true });

export function webhooks(api) {
  const columns = {
    Time: (d) => when(d.at),
    Event: (d) => String(d.sequence),
    Result: (d) =>
      d.status >= 200 && d.status < 300
        ? badge("good", "Delivered")
        : [badge("bad", "Failed"), small(d.error ?? `HTTP ${d.status}`)],
    Took: (d) => `${d.milliseconds.toLocaleString()} ms`,
  };

  function vendor({ id, link }) {
    const waiting = link.waiting;
    const retry = () =>
      api.send("POST", path`engines/${id}/replay`, { from_sequence: link.delivered + 1 }).then(list.reload);
    return slot(
      row(
        el("h2", {}, theirs(id)),
        waiting
          ? [badge("warn", `${count(waiting, "event")} waiting`), action("Try now", retry)]
          : badge("good", "Up to date"),
      ),
      quiet(code(link.url)),
      listing(
        api,
        path`engines/${id}/deliveries`,
        () => ({ newest_first: true, limit: 10 }),
        columns,
        "Nothing has been sent yet.",
      ),
    );
  }

  const list = loaded(async () => {
    const linked = (await api.all("engines")).filter((engine) => engine.link);
    return linked.length
      ? linked.map(vendor)
      : empty("No engine is linked to a vendor. ", code("veilface engines create --webhook"), " makes one.");
  });
  return [heading("Webhooks", button("Refresh", list.reload)), list];
}

export function erasures(api) {
  const save = (receipt) => async () =>
    download(`receipt-${receipt.id}.json`, await api.get(path`erasures/${receipt.id}`));
  const columns = {
    Asked: (r) => when(r.requested_at),
    Erased: (r) => [r.erased, r.engine && [" to ", theirs(r.engine)], small(code(r.person_id))],
    State: (r) => [
      badge(r.state === "unsearchable" ? "warn" : "good", r.state),
      r.unconfirmed_engines.length > 0 && small("not yet confirmed by ", theirs(r.unconfirmed_engines.join(", "))),
    ],
    Purged: (r) => when(r.purged_at),
    Shredded: (r) => when(r.shredded_at),
    "": (r) => row(action("Signed receipt", save(r))),
  };
  const list = listing(api, "erasures", newestFirst, columns, "Nothing has been erased yet.");
  return [heading("Erasures", button("Refresh", list.reload)), list];
}

export function audit(api) {
  let query = {};
  const detail = ([name, value]) =>
    value != null && small(name, ": ", theirs(typeof value === "string" ? value : JSON.stringify(value)));
  const columns = {
    Entry: (e) => [e.sequence.toLocaleString(), small(when(e.at))],
    Action: (e) => [el("strong", {}, e.action), Object.entries(e.detail).map(detail)],
    Engine: (e) => e.engine && theirs(e.engine),
    Person: (e) => code(e.person_id),
    "By key": (e) => code(e.actor),
  };
  const list = listing(api, "audit", () => ({ ...query, ...newestFirst() }), columns, "No entry fits.");
  const names = { action: "Action, such as decision", engine: "Engine", person_id: "Person's id" };
  const fields = Object.entries(names).map(([name, label]) => field(label, { name, autocapitalize: "none" }));
  const filter = form(fields, "Filter", (data) => ((query = filled(data, ...Object.keys(names))), list.reload()), {
    kind: "",
  });
  const proof = quiet(code("veilface audit verify"), " checks that no entry was changed or removed.");
  return [heading("Audit log"), el("div", { class: "filters" }, filter), list, proof];
}
