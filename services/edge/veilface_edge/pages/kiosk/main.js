import { Api, remembered, takeFromLink } from "../api.js";
import { el, field, fill, form, note, quiet, show, theirs } from "../dom.js";
import { showDoor } from "./door.js";

const stored = remembered("localStorage", "kiosk");
const RETRY_MS = 5000;

// Anyone who walks up to a kiosk can read its key, so it takes none that can do more than identify here.
async function open(key) {
  const api = new Api(key);
  const { scopes, engines } = await api.get("whoami");
  if (scopes.join() !== "identify" || engines.length !== 1) {
    throw new Error("A kiosk takes a key with only the identify scope, for one engine. The console makes one.");
  }
  stored.set(key);
  fill(document.querySelector("#account"), el("strong", {}, theirs(engines[0])));
  showDoor(api, engines[0], (error) => refused(key, error));
}

function refused(key, error) {
  if (error.code === "unauthorized" && key === stored.get()) stored.forget();
  setUp(error);
}

function setUp(error) {
  const key = field("Kiosk key", { name: "key", type: "password", required: true });
  show(
    el(
      "section",
      { class: "card narrow" },
      el("h1", {}, "Set up this kiosk"),
      error && note("bad", error.message),
      quiet("In the console, choose Engines and then Kiosk. Open its link here, or paste its key."),
      form(key, "Start", (data) => open(data.get("key").trim())),
    ),
  );
}

// No one is there to reload a kiosk that started before its server.
function start(key) {
  open(key).catch((error) => {
    if (!["unavailable", "rate_limited", "internal"].includes(error.code)) return refused(key, error);
    show(
      el("div", { class: "result warn", role: "status" }, el("h1", {}, "Out of service"), el("p", {}, error.message)),
    );
    setTimeout(start, RETRY_MS, key);
  });
}

const key = takeFromLink().get("key") ?? stored.get();
if (key) start(key);
else setUp();
