// Links that carry a secret: invitations, people's own, and kiosks'.

import { path } from "../api.js";
import { ask, reveal } from "../dialogs.js";
import { el, field, fill, note, quiet, slot } from "../dom.js";
import { linkTo } from "../secrets.js";
import { Said } from "../words.js";
import { datesEditor } from "./access.js";
import { nameOf } from "./names.js";
import { checkboxes, filled, isEmpty } from "./parts.js";

function qrCode({ rows }) {
  const size = { width: rows.length, height: rows.length };
  const canvas = el("canvas", { class: "qr", role: "img", "aria-label": "The link as a QR code", ...size });
  const pen = canvas.getContext("2d");
  rows.forEach((modules, y) =>
    [...modules].forEach((module, x) => {
      pen.fillStyle = module === "1" ? "#000" : "#fff";
      pen.fillRect(x, y, 1, 1);
    }),
  );
  return canvas;
}

// The link is shown only once, so it does not wait for its picture.
function share(api, title, advice, link) {
  const picture = slot();
  api.send("POST", "qr", { text: link }).then(
    (code) => fill(picture, qrCode(code)),
    () => fill(picture, note("warn", "The QR code could not be drawn. The link works without it.")),
  );
  const isLocal = ["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);
  const reach =
    "This address works only on this computer. For a phone, serve Veilface over HTTPS, and open the console there.";
  const open = el("p", {}, el("a", { href: link, target: "_blank", rel: "noopener" }, "Open it in a new tab"));
  reveal(title, advice, link, picture, isLocal && note("warn", reach), open);
}

export async function invitationLink(api, request) {
  return linkTo("enrol", { invitation: (await api.create("invitations", request)).key });
}

export async function kioskLink(api, engine, where, door) {
  const { key } = await api.create("keys", { scopes: ["identify"], engines: [engine], door, label: `Kiosk: ${where}` });
  return linkTo("kiosk", { key });
}

export function shareKiosk(api, engine, door) {
  const power = door ? "It opens this door for whoever it recognises." : "It can only identify, at this engine.";
  const advice = `Open it on the device at the door. ${power} Revoke it under API keys.`;
  const where = field("Where it stands", { name: "where", value: door ?? engine, required: true, maxlength: 200 });
  ask("Add a kiosk", where, "Make the link", async (data) => {
    const link = await kioskLink(api, engine, data.get("where").trim() || (door ?? engine), door);
    return () => share(api, "Kiosk link", advice, link);
  });
}

export async function invite(api, ...chosen) {
  const [engines, dates] = [await api.engineIds(), datesEditor()];
  const fields = [
    checkboxes("Engines that they may opt in to", "engines", engines, engines.length === 1 ? engines : chosen),
    field("Name (optional)", { name: "name", maxlength: 256, dir: "auto" }),
    field("External id (optional)", { name: "external_id", maxlength: 256 }),
    dates.node,
    quiet("Someone who is registered already needs no invitation. Find them under People, and choose Link."),
  ];
  const taken = new Said(
    "Someone with that external id is registered already. Find them under People, and choose Link.",
  );
  ask("Invite a person", fields, "Make the link", async (data) => {
    if (!data.has("engines")) throw new Said("Choose at least one engine.");
    const access = isEmpty(dates.read()) ? undefined : dates.read();
    const request = { engines: data.getAll("engines"), ...filled(data, "name", "external_id"), access };
    const link = await invitationLink(api, request).catch((error) =>
      Promise.reject(error.code === "conflict" && error.message.includes("external_id") ? taken : error),
    );
    return () =>
      share(
        api,
        "Invitation",
        "It registers one person, within a week. Afterwards it opens their page for whoever also has their photo, so send it privately.",
        link,
      );
  });
}

export async function sharePersonal(api, person) {
  const offered = checkboxes("Engines that they may opt in to", "engines", await api.engineIds(), person.engines);
  const fields = [
    offered,
    api.may("admin")
      ? quiet("With none, they can still see, download and erase their data.")
      : quiet("It also covers those of your engines that they are in."),
    !api.may("manage") && quiet("A front desk's link shows no photos, adds none, and downloads no data."),
  ];
  ask(`A link for ${nameOf(person)}`, fields, "Make the link", async (data) => {
    const { key } = await api.create(path`people/${person.id}/tokens`, { engines: data.getAll("engines") });
    const advice = "Whoever has it can act as this person. Give it only to them.";
    return () => share(api, "Private link", advice, linkTo("enrol", { token: key }));
  });
}
