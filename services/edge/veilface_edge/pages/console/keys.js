import { path } from "../api.js";
import { ask, confirmLoss, reveal } from "../dialogs.js";
import { badge, button, el, field, row, theirs, when } from "../dom.js";
import { Said } from "../words.js";
import { chosen, filterForm, menu } from "./filters.js";
import { Names, personLink } from "./names.js";
import { action, checkboxes, code, filled, glossary, heading, listing, named, options, small } from "./parts.js";

const SCOPES = {
  identify: "Asks who a face is, or whether it is a given person.",
  enroll: "Registers people, adds their photos, and erases them.",
  embeddings: "Sends a face as numbers that the caller has made, in place of a photo.",
  distances: "Is told how close each match was.",
  photos: "Reads people's kept photos, watches cameras, and seals and opens files.",
  link: "Acts as a linked engine's vendor: collects photos and reads its events.",
  desk: "Invites, renews, suspends and ends lock-outs, and says who came in. It reads no photo.",
  manage: "Runs its engines, with their doors, keys, people and audit entries.",
  admin: "Does everything, in every engine.",
};
const KINDS = { "": "API keys", invitation: "Invitations", token: "People's links" };

export function revokeButton(api, route, name, list, isOwn) {
  const warning = [
    [theirs(name), " stops working at once, for good."],
    isOwn && [" ", el("strong", {}, "This is the key that you are signed in with, so you will be signed out.")],
  ];
  const revoke = () => api.send("DELETE", route).finally(list.reload);
  return button("Revoke", () => confirmLoss(`Revoke ${name}?`, warning, "Revoke", revoke), "small danger");
}

function state(key) {
  if (key.revoked_at) return key.scopes.includes("invited") && key.person_id ? ["good", "Used"] : ["bad", "Revoked"];
  return key.expires_at && new Date(key.expires_at) < new Date() ? ["bad", "Expired"] : ["good", "Active"];
}

export function keys(api) {
  const names = new Names(api);
  // A desk has no API keys to see.
  const kinds = api.may("manage") ? KINDS : { "": KINDS.invitation, token: KINDS.token };
  const scopes = Object.fromEntries(Object.entries(SCOPES).filter(([scope]) => api.may(scope)));
  let own;
  const query = async () => (
    (own ??= (await api.get("whoami")).id),
    { kind: chosen("kind", kinds) || (api.may("manage") ? "key" : "invitation") }
  );
  const complete = async (key) => ({
    ...key,
    name: await names.key(key),
    person: key.person_id && (await names.person(key.person_id)),
    state: state(key),
  });
  const columns = {
    Key: (k) => [
      el("strong", {}, theirs(k.name)),
      k.id === own && small("You are signed in with this."),
      small(code(k.id)),
    ],
    "May do": (k) =>
      k.person ? ["Act for ", personLink(k.person)] : k.scopes.join(", ").replace("invited", "Register once"),
    Engines: (k) =>
      k.scopes.includes("admin")
        ? "All"
        : [theirs(k.engines.join(", ")), k.door && small("only at door ", theirs(k.door))],
    Made: (k) => when(k.created_at),
    "Last used": (k) => when(k.last_used_at) ?? "No use recorded",
    State: (k) => badge(...k.state),
    "": (k) => !k.revoked_at && row(revokeButton(api, path`keys/${k.id}`, k.name, list, k.id === own)),
  };
  const list = listing(api, "keys", columns, "There are none.", { query, complete });

  async function create() {
    const [engines, doors] = await Promise.all([api.engineIds(), api.doorIds()]);
    const fields = [
      field("What it is for", { name: "label", maxlength: 256 }),
      checkboxes("Scopes: what it may do", "scopes", Object.keys(scopes), [], scopes),
      checkboxes(api.may("admin") ? "Engines (none for admin)" : "Engines", "engines", engines),
      doors.length > 0 &&
        field("Or only one door", { name: "door" }, "select", options({ "": "None", ...named(doors) })),
    ];
    ask("New API key", fields, "Create", async (data) => {
      const request = { ...filled(data, "label"), scopes: data.getAll("scopes"), engines: data.getAll("engines") };
      if (!request.scopes.length) throw new Said("Choose at least one scope.");
      if (data.get("door")) request.door = data.get("door");
      else if (request.scopes.includes("admin") === data.has("engines")) {
        throw new Said("An admin key reaches every engine, so choose none. Any other key needs at least one.");
      }
      const { key } = await api.create("keys", request).finally(list.reload);
      return () => reveal("The new key", "It is shown only this once.", key);
    });
  }

  const filters = filterForm(menu("Kind", "kind", kinds), "Show", list);
  if (!api.may("manage")) return [heading("Invitations and links"), filters, list];
  return [heading("API keys", action("New API key", create, "primary")), filters, list, glossary("Scopes", scopes)];
}
