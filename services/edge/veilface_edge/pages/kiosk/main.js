import { Api, path } from "../api.js";
import { el, field, fill, form, nameThePage, note, quiet, show, theirs } from "../dom.js";
import { remembered, takeFromLink } from "../secrets.js";
import { Said, messageOf, say } from "../words.js";
import { showDoor } from "./door.js";

const kept = remembered("kiosk");
const RETRY_MS = 5000;

const explained = (error) => {
  const words = { unauthorized: "kiosk.badKey", forbidden: "kiosk.wrongKey" }[error.code];
  return words ? new Said(say(words)) : error;
};

// Anyone who walks up to a kiosk can read its key, so it takes none that can do more than identify here.
async function open(key) {
  const api = new Api(key);
  const { scopes, engines, door } = await api.send("GET", "whoami", undefined, { patienceMs: RETRY_MS });
  if (scopes.join() !== "identify" || engines.length !== 1) throw new Said(say("kiosk.wrongKey"));
  const engine = await api.send("GET", path`engines/${engines[0]}`, undefined, { patienceMs: RETRY_MS });
  await kept.set(key);
  fill(document.querySelector("#account"), el("strong", {}, theirs(door ?? engines[0])));
  showDoor(api, engine, door, (error) => refused(key, error));
}

async function refused(key, error) {
  if (error.code === "unauthorized")
    await kept
      .get()
      .then((known) => known === key && kept.forget())
      .catch(() => {});
  setUp(explained(error));
}

function setUp(error) {
  const key = field(say("kiosk.key"), { name: "key", type: "password", required: true });
  const submit = (data) => open(data.get("key").trim()).catch((refusal) => Promise.reject(explained(refusal)));
  fill(document.querySelector("#account"));
  show(
    el(
      "section",
      { class: "card narrow" },
      el("h1", {}, say("kiosk.setUp")),
      error && note("bad", messageOf(error)),
      quiet(say("kiosk.setUpHow")),
      form(key, say("kiosk.start"), submit),
    ),
  );
}

// No one is there to reload a kiosk that started before its server.
async function start(key) {
  try {
    key ??= await kept.get();
    await (key ? open(key) : setUp());
  } catch (error) {
    if (!error.mayPass) return refused(key, error);
    const text = [el("h1", {}, say("kiosk.outOfService")), el("p", {}, say("kiosk.askForHelp"))];
    show(el("div", { class: "result warn", role: "status" }, text));
    setTimeout(start, RETRY_MS, key);
  }
}

nameThePage(say("kiosk.title"));
start(takeFromLink().get("key"));
