import { path } from "../api.js";
import { ask, confirmLoss, reveal } from "../dialogs.js";
import { badge, button, count, el, empty, field, quiet, row, theirs, when } from "../dom.js";
import { live } from "../live.js";
import { Said } from "../words.js";
import { action, choice, code, heading, small, table, tick } from "./parts.js";

const LATEST = { newest_first: true, limit: 10 };
const DELIVERIES = {
  Time: (d) => when(d.at, "medium"),
  Event: (d) => String(d.sequence),
  Result: (d) =>
    d.error
      ? [badge(d.isMadeGood ? "warn" : "bad", d.isMadeGood ? "Delivered later" : "Failed"), small(d.error)]
      : badge("good", "Delivered"),
  Took: (d) => `${d.milliseconds.toLocaleString()} ms`,
};

const address = (value) =>
  field("Where events go", { name: "url", type: "url", value, required: true, maxlength: 2000 });

export function webhooks(api) {
  async function withHistory({ id, link, webhook }) {
    const hook = link ?? webhook;
    const [events, { items }] = await Promise.all(
      ["events", "deliveries"].map((kind) => api.get(path`engines/${id}/${kind}`, LATEST)),
    );
    const deliveries = items.map((each) => ({ ...each, isMadeGood: each.sequence <= hook.delivered }));
    return { id, hook, isVendors: Boolean(link), events: events.items, deliveries };
  }

  async function set(engine, data) {
    const request = { url: data.get("url").trim(), new_secret: data.has("new_secret") };
    const { secret } = await api.send("PUT", path`engines/${engine}/webhook`, request).finally(list.reload);
    return secret && (() => reveal("The webhook's secret", "It signs each event. It is shown only this once.", secret));
  }

  async function add() {
    const without = (await api.all("engines")).filter(({ link, webhook }) => !link && !webhook).map(({ id }) => id);
    if (!without.length) throw new Said("Every engine has a webhook already.");
    const fields = [
      choice("Engine", "engine", without),
      address(),
      quiet("It is sent decisions, opt-ins and erasures, from now on."),
    ];
    ask("Add a webhook", fields, "Add", (data) => set(data.get("engine"), data));
  }

  function ownButtons(id, { url }) {
    const fields = () => [address(url), tick("Make a new secret", "new_secret")];
    const remove = () => api.send("DELETE", path`engines/${id}/webhook`).finally(list.reload);
    const consequence = [theirs(id), " sends no more events, and those that are waiting are dropped."];
    return [
      button("Change", () => ask(`The webhook of ${id}`, fields(), "Save", (data) => set(id, data)), "small"),
      button("Remove", () => confirmLoss("Remove this webhook?", consequence, "Remove", remove), "small danger"),
    ];
  }

  // A change to nothing has the waiting event tried at once, and sends none that was delivered.
  async function retry(id) {
    const { link, webhook } = await api.get(path`engines/${id}`);
    if (link) await api.send("PATCH", path`engines/${id}/link`, {});
    else if (webhook) await api.send("PUT", path`engines/${id}/webhook`, { url: webhook.url });
    await list.reload();
  }

  function replay(id, { sequence }) {
    const effect = el("p", {}, `Event ${sequence} and all after it are sent again, in order.`);
    ask("Send events again?", effect, "Send again", () =>
      api.send("POST", path`engines/${id}/replay`, { from_sequence: sequence }).finally(list.reload),
    );
  }

  function receiver({ id, hook, isVendors, events, deliveries }) {
    const waiting = [badge("warn", `${count(hook.waiting, "event")} waiting`), action("Try now", () => retry(id))];
    const columns = {
      Event: (e) => [String(e.sequence), small(when(e.created_at, "medium"))],
      Type: (e) => [
        e.type,
        e.decision && small(theirs([e.decision.outcome, e.decision.door].filter(Boolean).join(" at "))),
      ],
      State: (e) => (e.delivered ? badge("good", "Received") : badge("warn", "Waiting")),
      "": (e) => e.delivered && row(button("Send again", () => replay(id, e), "small")),
    };
    return el(
      "div",
      { class: "stack", "data-id": id },
      row(
        el("h2", {}, theirs(id)),
        hook.paused && badge("warn", "Paused: it answered 410"),
        hook.waiting || hook.paused ? waiting : badge("good", "Up to date"),
        !isVendors && ownButtons(id, hook),
      ),
      quiet(isVendors && "A linked vendor, at ", code(hook.url)),
      events.length > 0 && [el("h3", {}, "Latest events"), table(columns, events)],
      deliveries.length
        ? [el("h3", {}, "Latest deliveries"), table(DELIVERIES, deliveries)]
        : empty("Nothing has been sent yet."),
    );
  }

  const list = live(
    async () => Promise.all((await api.all("engines")).filter(({ link, webhook }) => link ?? webhook).map(withHistory)),
    (all) => (all.length ? all.map(receiver) : empty("No engine is linked to a vendor, or has a webhook of its own.")),
  );
  return [heading("Webhooks", action("Add a webhook", add, "primary")), list];
}
