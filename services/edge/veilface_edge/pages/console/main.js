import { Api, remembered } from "../api.js";
import { button, el, field, fill, form, note, quiet, show } from "../dom.js";
import { cameras } from "./cameras.js";
import { engines } from "./engines.js";
import { health } from "./health.js";
import { keys } from "./keys.js";
import { people } from "./people.js";
import { audit, erasures, webhooks } from "./records.js";
import { start } from "./start.js";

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
const stored = remembered("sessionStorage", "admin");
const nav = document.querySelector("nav");

function enter(api, home) {
  function route() {
    const name = SECTIONS.has(location.hash.slice(1)) ? location.hash.slice(1) : home;
    const links = [...SECTIONS].map(([id, [title]]) =>
      el("a", { href: `#${id}`, "aria-current": id === name && "page" }, title),
    );
    fill(nav, links, el("a", { href: "docs" }, "API reference")).hidden = false;
    const [title, section] = SECTIONS.get(name);
    document.title = `${title} · Veilface`;
    show(section(api));
  }
  addEventListener("hashchange", route);
  fill(
    document.querySelector("#account"),
    button("Sign out", () => (stored.forget(), location.reload()), "small"),
  );
  route();
}

async function signIn(key) {
  const api = new Api(key);
  if (!(await api.get("whoami")).scopes.includes("admin")) throw new Error("The console takes an admin key.");
  stored.set(key);
  enter(api, (await api.get("people", { limit: 1 })).items.length ? "engines" : "start");
}

const command = (text) => el("code", { class: "command" }, text);

function askForKey(error) {
  const key = field("Admin key", { name: "key", type: "password", required: true });
  show(
    el(
      "section",
      { class: "card narrow" },
      el("h1", {}, "Sign in to the console"),
      error && note("bad", error.message),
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
  signIn(key).catch((error) => (error.code === "unavailable" ? enter(new Api(key), "health") : askForKey(error)));

if (stored.get()) resume(stored.get());
else askForKey();
