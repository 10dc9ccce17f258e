import { path } from "../api.js";
import { ask, confirmLoss, reveal } from "../dialogs.js";
import { badge, button, el, field, row, theirs, when } from "../dom.js";
import { action, checkboxes, choice, code, filled, heading, listing, small } from "./parts.js";

const SCOPES = ["identify", "enroll", "embeddings", "distances", "photos", "link", "admin"];
const KINDS = { "API keys": "key", Invitations: "invitation", "People's links": "token" };

export function revokeButton(api, route, what, done) {
  const revoke = () => api.send("DELETE", route).then(done);
  return button(
    "Revoke",
    () => confirmLoss(`Revoke this ${what}?`, "It stops working at once, for good.", "Revoke", revoke),
    "small danger",
  );
}

function state(key) {
  if (key.revoked_at)
    return key.scopes.includes("invited") && key.person_id ? badge("good", "Used") : badge("bad", "Revoked");
  return key.expires_at && new Date(key.expires_at) < new Date() ? badge("bad", "Expired") : badge("good", "Active");
}

export function keys(api) {
  const kind = choice("Show", "kind", Object.keys(KINDS));
  const columns = {
    Key: (k) => [k.label && el("strong", {}, theirs(k.label)), small(code(k.id))],
    Scopes: (k) => k.scopes.join(", "),
    Engines: (k) => (k.scopes.includes("admin") ? "All" : theirs(k.engines.join(", "))),
    Made: (k) => when(k.created_at),
    State: state,
    "": (k) => !k.revoked_at && row(revokeButton(api, path`keys/${k.id}`, "key", list.reload)),
  };
  const list = listing(api, "keys", () => ({ kind: KINDS[kind.lastChild.value] }), columns, "There are none.");
  kind.addEventListener("change", list.reload);

  async function create() {
    const fields = [
      field("What it is for", { name: "label", maxlength: 256 }),
      checkboxes("Scopes", "scopes", SCOPES),
      checkboxes(
        "Engines (none for admin)",
        "engines",
        (await api.all("engines")).map((engine) => engine.id),
      ),
    ];
    ask("New API key", fields, "Create", async (data) => {
      if (!data.has("scopes")) throw new Error("Choose at least one scope.");
      const request = { ...filled(data, "label"), scopes: data.getAll("scopes"), engines: data.getAll("engines") };
      reveal("The new key", "It is shown only this once.", (await api.send("POST", "keys", request)).key);
      list.reload();
    });
  }

  return [heading("API keys", action("New API key", create, "primary")), el("div", { class: "filters" }, kind), list];
}
