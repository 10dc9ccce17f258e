// Links that carry a secret: invitations, people's own, and kiosks'.

import { linkTo, path } from "../api.js";
import { ask, reveal } from "../dialogs.js";
import { el, field, note, quiet } from "../dom.js";
import { checkboxes, filled } from "./parts.js";

async function share(api, title, advice, link) {
  const { rows } = await api.send("POST", "qr", { text: link });
  const canvas = el("canvas", {
    class: "qr",
    role: "img",
    "aria-label": "The link as a QR code",
    width: rows.length,
    height: rows.length,
  });
  const pen = canvas.getContext("2d");
  rows.forEach((modules, y) =>
    [...modules].forEach((module, x) => {
      pen.fillStyle = module === "1" ? "#000" : "#fff";
      pen.fillRect(x, y, 1, 1);
    }),
  );
  const isLocal = ["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);
  const reach =
    isLocal &&
    note(
      "warn",
      "This address works only on this computer. For a phone, serve Veilface over HTTPS, and open the console there.",
    );
  reveal(
    title,
    advice,
    link,
    canvas,
    reach,
    el("p", {}, el("a", { href: link, target: "_blank", rel: "noopener" }, "Open it in a new tab")),
  );
}

export async function invitationLink(api, request) {
  return linkTo("enrol", { invitation: (await api.send("POST", "invitations", request)).key });
}

export async function kioskLink(api, engine) {
  const { key } = await api.send("POST", "keys", { scopes: ["identify"], engines: [engine], label: "Kiosk" });
  return linkTo("kiosk", { key });
}

export async function shareKiosk(api, engine) {
  const advice = "Open it on the device at the door. It can only identify, at this engine. Revoke it under API keys.";
  await share(api, "Kiosk link", advice, await kioskLink(api, engine));
}

const engineIds = async (api) => (await api.all("engines")).map((engine) => engine.id);

export async function invite(api, ...chosen) {
  const fields = [
    checkboxes("Engines that they may opt in to", "engines", await engineIds(api), chosen),
    field("Name (optional)", { name: "name", maxlength: 256, dir: "auto" }),
    field("External id (optional)", { name: "external_id", maxlength: 256 }),
  ];
  ask("Invite a person", fields, "Make the link", async (data) => {
    if (!data.has("engines")) throw new Error("Choose at least one engine.");
    const link = await invitationLink(api, { engines: data.getAll("engines"), ...filled(data, "name", "external_id") });
    await share(api, "Invitation", "It registers one person, within a week.", link);
  });
}

export async function sharePersonal(api, person) {
  const offered = checkboxes("Engines that they may opt in to", "engines", await engineIds(api), person.engines);
  ask(
    "A link for this person",
    [offered, quiet("With none, they can still see, download and erase their data.")],
    "Make the link",
    async (data) => {
      const { key } = await api.send("POST", path`people/${person.id}/tokens`, { engines: data.getAll("engines") });
      await share(
        api,
        "Private link",
        "Whoever has it can act as this person. Give it only to them.",
        linkTo("enrol", { token: key }),
      );
    },
  );
}
