import { path } from "../api.js";
import { badge, count, el, empty, quiet, row, theirs, when } from "../dom.js";
import { live } from "../live.js";
import { action, code, heading, small, table } from "./parts.js";

const COLUMNS = {
  Time: (d) => when(d.at, "medium"),
  Event: (d) => String(d.sequence),
  Result: (d) =>
    d.error
      ? [badge(d.isMadeGood ? "warn" : "bad", d.isMadeGood ? "Delivered later" : "Failed"), small(d.error)]
      : badge("good", "Delivered"),
  Took: (d) => `${d.milliseconds.toLocaleString()} ms`,
};

export function webhooks(api) {
  async function withDeliveries({ id, link }) {
    const { items } = await api.get(path`engines/${id}/deliveries`, { newest_first: true, limit: 10 });
    return { id, link, deliveries: items.map((each) => ({ ...each, isMadeGood: each.sequence <= link.delivered })) };
  }

  function vendor({ id, link, deliveries }) {
    // An empty change has the waiting event tried at once, and sends none that was delivered.
    const retry = () => api.send("PATCH", path`engines/${id}/link`, {}).then(list.reload);
    const waiting = [badge("warn", `${count(link.waiting, "event")} waiting`), action("Try now", retry)];
    return el(
      "div",
      { class: "stack", "data-id": id },
      row(el("h2", {}, theirs(id)), link.waiting ? waiting : badge("good", "Up to date")),
      quiet(code(link.url)),
      deliveries.length ? table(COLUMNS, deliveries) : empty("Nothing has been sent yet."),
    );
  }

  const list = live(
    async () => Promise.all((await api.all("engines")).filter((engine) => engine.link).map(withDeliveries)),
    (linked) =>
      linked.length
        ? linked.map(vendor)
        : empty("No engine is linked to a vendor. ", code("veilface engines create --webhook"), " makes one."),
  );
  return [heading("Webhooks"), list];
}
