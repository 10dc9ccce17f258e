import { button, el, field, fill, form, note, quiet, show } from "../dom.js";
import { stored } from "../secrets.js";
import { Said, messageOf } from "../words.js";
import { audit } from "./audit.js";
import { cameras } from "./cameras.js";
import { engines } from "./engines.js";
import { erasures } from "./erasures.js";
import { health } from "./health.js";
import { keys } from "./keys.js";
import { command } from "./parts.js";
import { people } from "./people.js";
import { Session } from "./session.js";
import { start } from "./start.js";
import { webhooks } from "./webhooks.js";

const SECTIONS = new Map([
  ["start", ["Start", start]],
  ["engines", ["Engines", engines]],
  ["people", ["People", people]],
  ["keys", ["API keys", keys]],
  ["cameras", ["Cameras", cameras]],
  ["webhooks", ["Webhooks", webhooks]],
  ["erasures", ["Erasures", erasures]],
  ["audit", ["Audit log", audit]],
  ["health", ["Health", health]],
]);

// For this tab only.
const kept = stored("sessionStorage", "admin");
const [nav, account] = [document.querySelector("nav"), document.querySelector("#account")];

function enter(api, home) {
  function route() {
    const [asked] = location.hash.slice(1).split("?");
    const name = SECTIONS.has(asked) ? asked : home;
    const links = [...SECTIONS].map(([id, [title]]) =>
      el("a", { href: `#${id}`, "aria-current": id === name && "page" }, title),
    );
    fill(nav, links, el("a", { href: "docs" }, "API reference")).hidden = false;
    const [title, section] = SECTIONS.get(name);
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
  if (!holder?.scopes.includes("admin")) throw new Said("The console takes an admin key.");
  kept.set(key);
  enter(api, (await api.get("people", { limit: 1 })).items.length ? "engines" : "start");
}

function askForKey(error) {
  const key = field("Admin key", { name: "key", type: "password", required: true });
  show(
    el(
      "section",
      { class: "card narrow" },
      el("h1", {}, "Sign in to the console"),
      error && note("bad", messageOf(error)),
      !isSecureContext &&
        note("warn", "This page is not served over HTTPS, so the key would cross the network unencrypted."),
      form(key, "Sign in", (data) => signIn(data.get("key").trim())),
      quiet("The first key is in the data folder: ", command("cat veilface-data/admin.key")),
      quiet("Under Compose: ", command("docker compose exec auth cat /run/veilface/admin.key")),
    ),
  );
  key.lastChild.focus();
}

// While a service is down the key cannot be checked, and that is when Health is wanted.
const resume = (key) =>
  signIn(key).catch((error) => (error.mayPass ? enter(new Session(key), "health") : askForKey(error)));

if (kept.get()) resume(kept.get());
else askForKey();
