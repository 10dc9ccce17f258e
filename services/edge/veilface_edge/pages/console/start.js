// From nothing to a first match.

import { path } from "../api.js";
import { ask } from "../dialogs.js";
import { badge, button, card, el, fill, note, quiet, row, slot } from "../dom.js";
import { live } from "../live.js";
import { invitationLink, kioskLink } from "./links.js";
import { action, command, heading } from "./parts.js";

const POLL_MS = 2000;

// A door with the default model and, where the paper's model is installed beside it, a second with that.
function doorsFor(models) {
  const hasBoth = models.includes("sface") && models.includes("facenet-casia");
  return [{ id: "first-door" }, ...(hasBoth ? [{ id: "second-door", model: "facenet-casia" }] : [])];
}

// What was made is kept for as long as the console is open, so that neither a retry nor a return makes it again.
const kiosks = [];
let before, enrol;

// A kiosk takes a file only where nothing asks whether a face is live.
function withoutCamera(api, engines) {
  const [names, done] = [engines.join(" and "), slot()];
  const consequence = `This sets liveness to Off at ${names}, so that a kiosk takes an uploaded photo. Anyone's photo of you then matches there. Set it back under Engines.`;
  async function allow() {
    for (const engine of engines) await api.send("PATCH", path`engines/${engine}`, { liveness: "off" });
    fill(done, note("warn", `Liveness is off at ${names}. Choose Upload a photo on each page.`));
  }
  const confirm = () => ask("Try it with photos?", el("p", {}, consequence), "Switch liveness off", allow);
  return [row(button("I have no camera", confirm)), done];
}

async function steps(api, node, doors) {
  const engines = doors.map((door) => door.id);
  for (const door of doors.slice(kiosks.length)) {
    const policy = { ...door, purpose: "Trying out Veilface", release: ["name"] };
    await api.create("engines", policy).catch((error) => error.code === "conflict" || Promise.reject(error));
    kiosks.push(await kioskLink(api, door.id, `${door.id}, on trial`));
  }
  const latest = async (query) => (await api.get("audit", { ...query, newest_first: true, limit: 20 })).items;
  before ??= (await latest())[0];
  enrol ??= await invitationLink(api, { engines, days: 1 });
  const since = async (action, engine) =>
    (await latest({ action, engine })).filter((entry) => entry.sequence > (before?.sequence ?? 0));
  history.replaceState(null, "", "#start");
  const [optedIn, ...recognised] = [enrol, ...kiosks].map(() => el("span", { role: "status" }));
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
      `Take a photo, and switch on ${engines.join(" and ")}. This is the page that people see on their phones.`,
      "Register your face",
      enrol,
      optedIn,
    ),
    step("Look at the camera. This is the page for a tablet at a door.", "Open the kiosk", kiosks[0], recognised[0]),
    kiosks[1] &&
      step(
        "One registration also serves a door with another model.",
        "Open the second kiosk",
        kiosks[1],
        recognised[1],
      ),
  );
  fill(
    node,
    list,
    quiet("Each opens in a new tab. You can erase your face again from the first."),
    withoutCamera(api, engines),
  );
  list.querySelector("a").focus();

  async function check() {
    for (const [index, engine] of engines.entries()) {
      const [consents, decisions] = [await since("consent.granted", engine), await since("decision", engine)];
      if (consents.length && !optedIn.firstChild) fill(optedIn, badge("good", "Opted in"));
      const hasMatched = decisions.some((entry) => entry.detail.outcome === "match");
      if (hasMatched && !recognised[index].firstChild) fill(recognised[index], badge("good", "Recognised"));
    }
  }
  const poll = () =>
    setTimeout(
      () =>
        list.isConnected &&
        recognised.some((mark) => !mark.firstChild) &&
        check()
          .catch(() => {})
          .then(poll),
      POLL_MS,
    );
  poll();
}

export function start(api) {
  const node = slot();
  const ready = ({ models, liveness, warnings }) => {
    if (!models.length) return warnings.map((warning) => note("warn", warning));
    if (!liveness) {
      const lack = "The liveness model is missing, so an engine refuses every photo unless its liveness is Off.";
      return note("warn", lack, " Run this, and restart Veilface: ", command("veilface models pull liveness"));
    }
    const doors = doorsFor(models);
    const names = doors.map((door) => door.id).join(" and ");
    return [
      el("p", {}, `This sets up ${names}, with an invitation for you and a kiosk for each door.`),
      row(action(enrol ? "Show the steps again" : "Set up a first door", () => steps(api, node, doors), "primary")),
    ];
  };
  fill(
    node,
    live(() => api.readiness(), ready),
  );
  const limit = quiet(
    "A passive liveness check refuses most printed photos and screens. A picture that fills an uploaded frame can still pass, and masks have not been tried. For a door that no one watches, set its liveness to Challenge under Engines.",
  );
  return [heading("Start"), card("See it work with your own face", node), limit];
}
