import { button, el, field, fill, form, note, quiet, show } from "../dom.js";
import { stored } from "../secrets.js";
import { Said, messageOf } from "../words.js";
import { audit } from "./audit.js";
import { cameras } from "./cameras.js";
import { doors } from "./doors.js";
import { duplicates } from "./duplicates.js";
import { engines } from "./engines.js";
import { erasures } from "./erasures.js";
import { health } from "./health.js";
import { keys } from "./keys.js";
import { command } from "./parts.js";
import { people } from "./people.js";
import { Session } from "./session.js";
import { start } from "./start.js";
import { visits } from "./visits.js";
import { webhooks } from "./webhooks.js";

// Each with the scope that it takes.
const SECTIONS = [
  ["start", "Start", start, "admin"],
  ["engines", "Engines", engines, "desk"],
  ["doors", "Doors", doors, "desk"],
  ["people", "People", people, "desk"],
  ["visits", "Front desk", visits, "desk"],
  ["duplicates", "Duplicates", duplicates, "manage"],
  ["keys", "API keys", keys, "desk"],
  ["cameras", "Cameras", cameras, "manage"],
  ["webhooks", "Webhooks", webhooks, "manage"],
  ["erasures", "Erasures", erasures, "manage"],
  ["audit", "Audit log", audit, "manage"],
  ["health", "Health", health, "admin"],
];

// For this tab only.
const kept = stored("sessionStorage", "admin");
const keptScopes = stored("sessionStorage", "scopes");
const [nav, account] = [document.querySelector("nav"), document.querySelector("#account")];

function enter(api, home) {
  const offered = new Map(SECTIONS.filter(([, , , scope]) => api.may(scope)).map(([id, ...rest]) => [id, rest]));
  function route() {
    const [asked] = location.hash.slice(1).split("?");
    const name = [asked, home, "people"].find((id) => offered.has(id));
    const links = [...offered].map(([id, [title]]) =>
      el("a", { href: `#${id}`, "aria-current": id === name && "page" }, title),
    );
    fill(nav, links, el("a", { href: "docs" }, "API reference")).hidden = false;
    const [title, section] = offered.get(name);
    document.title = `${title} · Veilface`;
    show(section(api));
  }
  api.onEnded = (why) => {
    api.onEnded = () => {};
    removeEventListener("hashchange", route);
    kept.forget();
    document.querySelectorAll("dialog").forEach((dialog) => dialog.dismiss());
    nav.hidden = true;
    fill(account);
    askForKey(why);
  };
  addEventListener("hashchange", route);
  fill(
    account,
    button("Sign out", () => (kept.forget(), location.reload()), "small"),
  );
  route();
}

async function signIn(key) {
  const api = new Session(key);
  const holder = await api
    .get("whoami")
    .catch((refusal) => (refusal.code === "forbidden" ? null : Promise.reject(refusal)));
  api.scopes = holder?.scopes ?? [];
  if (!api.may("desk")) throw new Said("The console takes a key with the scope admin, manage or desk.");
  kept.set(key);
  keptScopes.set(api.scopes.join());
  const isNew = api.may("admin") && !(await api.get("people", { limit: 1 })).items.length;
  enter(api, isNew ? "start" : api.may("manage") ? "engines" : "people");
}

function askForKey(error) {
  const key = field("Your key", { name: "key", type: "password", required: true });
  show(
    el(
      "section",
      { class: "card narrow" },
      el("h1", {}, "Sign in to the console"),
      error && note("bad", messageOf(error)),
      !isSecureContext &&
        note("warn", "This page is not served over HTTPS, so the key would cross the network unencrypted."),
      form(key, "Sign in", (data) => signIn(data.get("key").trim())),
      quiet("It is an admin's, a manager's or a front desk's."),
      quiet("The first key is in the data folder: ", command("cat veilface-data/admin.key")),
      quiet("Under Compose: ", command("docker compose exec auth cat /run/veilface/admin.key")),
    ),
  );
  key.lastChild.focus();
}

// While a service is down the key cannot be checked, and that is when Health is wanted.
function resume(key) {
  const unchecked = Object.assign(new Session(key), { scopes: keptScopes.get()?.split(",") ?? [] });
  signIn(key).catch((error) =>
    error.mayPass && unchecked.may("desk") ? enter(unchecked, "health") : askForKey(error),
  );
}

if (kept.get()) resume(kept.get());
else askForKey();
