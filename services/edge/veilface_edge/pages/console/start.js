// From nothing to a first match.

import { badge, card, el, fill, loaded, note, quiet, row, slot } from "../dom.js";
import { invitationLink, kioskLink } from "./links.js";
import { action, heading } from "./parts.js";

const ENGINE = "first-door";
const POLL_MS = 2000;

async function steps(api, node) {
  const policy = { id: ENGINE, purpose: "Trying out Veilface", release: ["name"] };
  await api.send("POST", "engines", policy).catch((refusal) => refusal.code === "conflict" || Promise.reject(refusal));
  const [enrol, kiosk] = [await invitationLink(api, { engines: [ENGINE], days: 1 }), await kioskLink(api, ENGINE)];
  const latest = async (action) =>
    (await api.get("audit", { action, engine: ENGINE, newest_first: true, limit: 20 })).items;
  const [before] = await latest();
  const since = async (action) => (await latest(action)).filter((entry) => entry.sequence > (before?.sequence ?? 0));
  history.replaceState(null, "", "#start");
  const marks = [el("span", { role: "status" }), el("span", { role: "status" })];
  const step = (text, label, href, mark) =>
    el(
      "li",
      {},
      slot(
        el("p", {}, text),
        row(el("a", { class: "button primary", href, target: "_blank", rel: "noopener" }, label), mark),
      ),
    );
  const list = el(
    "ol",
    { class: "steps" },
    step(
      `Take a photo, and switch on ${ENGINE}. This is the page that people see on their phones.`,
      "Register your face",
      enrol,
      marks[0],
    ),
    step("Look at the camera. This is the page for a tablet at a door.", "Open the kiosk", kiosk, marks[1]),
  );
  fill(node, list, quiet("Each opens in a new tab. You can erase your face again from the first."));
  list.querySelector("a").focus();

  async function check() {
    const [consents, decisions] = [await since("consent.granted"), await since("decision")];
    if (consents.length && !marks[0].firstChild) fill(marks[0], badge("good", "Opted in"));
    if (decisions.some((entry) => entry.detail.outcome === "match")) fill(marks[1], badge("good", "Recognised"));
  }
  const poll = () =>
    setTimeout(
      () =>
        list.isConnected &&
        !marks[1].firstChild &&
        check()
          .catch(() => {})
          .then(poll),
      POLL_MS,
    );
  poll();
}

export function start(api) {
  const node = loaded(async () => {
    const reply = await fetch("readyz").catch(() => null);
    if (!reply?.ok) throw new Error("Veilface is not ready yet. Health says why.");
    const { models, warnings } = await reply.json();
    if (!models.length) return warnings.map((warning) => note("warn", warning));
    return [
      el("p", {}, `This makes an engine called ${ENGINE}, with an invitation for you and a key for a kiosk.`),
      row(action("Set up a first door", () => steps(api, node), "primary")),
    ];
  });
  const limit = note("warn", "There is no liveness check: a printed photo of an enrolled person matches too.");
  return [heading("Start"), card("See it work with your own face", node), limit];
}
