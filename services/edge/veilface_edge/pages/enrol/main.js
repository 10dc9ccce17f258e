import { Api, remembered, takeFromLink } from "../api.js";
import { confirmLoss } from "../dialogs.js";
import { button, card, el, field, fill, note, quiet, row, show, theirs } from "../dom.js";
import { showManage, showReceipt } from "./manage.js";
import { photoTaker } from "./photo.js";

const token = remembered("localStorage", "token");
const invitation = remembered("sessionStorage", "invitation");
// The end of the invitation that the token came from, so that opening that link again comes back here.
const origin = remembered("localStorage", "origin");
// Set while a registration has no answer: the page may be left before it has the token.
const unanswered = remembered("sessionStorage", "unanswered");

async function manage(key, ...notes) {
  const api = new Api(key);
  const leave = async () => (token.forget(), origin.forget(), location.reload());
  const warning = "You stay registered. To come back you will need your private link, or a new one from the operator.";
  const signOut = button("Sign out", () => confirmLoss("Sign out?", warning, "Sign out", leave), "small");
  try {
    const [person, offers] = await Promise.all([api.get("people/me"), api.all("offers")]);
    showManage(api, key, person, offers, notes);
  } catch (refusal) {
    const receipt =
      refusal.code === "not_found" && (await api.all("erasures")).find((each) => each.erased === "person");
    if (!receipt) throw refusal;
    showReceipt(api, receipt);
  }
  token.set(key);
  invitation.forget();
  unanswered.forget();
  fill(document.querySelector("#account"), signOut);
}

async function register(key) {
  const api = new Api(key);
  const places = (await api.all("offers")).map((offer) => offer.engine);
  const name = field("Your name (optional)", { name: "name", maxlength: 256, autocomplete: "name", dir: "auto" });
  const bodies = new Map();
  const taker = photoTaker("Register with this photo", async (photo, id) => {
    if (!bodies.has(id)) bodies.set(id, new FormData());
    const body = bodies.get(id);
    body.set("image", photo, "photo");
    // A retry must be the same request.
    if (!body.has("name")) body.set("name", name.lastChild.value.trim());
    unanswered.set("yes");
    const person = await api.send("POST", "people", body, { "Idempotency-Key": id });
    unanswered.forget();
    token.set(person.token);
    origin.set(key.slice(-8));
    invitation.forget();
    await manage(
      person.token,
      note("good", "You are registered. Now switch on the places that may recognise you."),
    ).catch(fail);
  });
  show(
    el("h1", {}, "Register your face"),
    el("p", {}, "You are invited to use your face at ", theirs(new Intl.ListFormat("en").format(places)), "."),
    token.get() && note("warn", "This browser is signed in with another link. Registering signs that out."),
    card(
      null,
      name,
      quiet("If the invitation has your name, that one is kept."),
      el("p", {}, "Look straight at the camera, alone, in good light."),
      taker,
    ),
    quiet(
      "Your photo is stored encrypted. No place can recognise you until you switch it on, and you can erase it at any time.",
    ),
  );
}

function fail(refusal) {
  const isFinal = ["unauthorized", "forbidden"].includes(refusal.code);
  if (isFinal && !unanswered.get()) invitation.forget();
  const why = unanswered.get()
    ? "Your photo was sent, and you are probably registered. No place can recognise you yet. Ask whoever invited you for your private link, or to erase you."
    : "It has been used, has expired or was withdrawn. Ask whoever invited you for a new one.";
  show(
    el("h1", {}, isFinal ? "This link no longer works" : "Something went wrong"),
    note("bad", isFinal ? why : refusal.message),
    !isFinal && row(button("Try again", start, "primary")),
  );
}

function askToReplace(key) {
  const replace = () => manage(key).then(origin.forget, fail);
  show(
    el("h1", {}, "Open this link?"),
    note("warn", "This browser is signed in with another link. Opening this one signs that out."),
    row(
      button("Open this link", replace, "primary"),
      button("Stay signed in", () => location.reload()),
    ),
  );
}

const link = takeFromLink();

async function start() {
  const invited = link.has("token") ? null : (link.get("invitation") ?? invitation.get());
  const known = link.get("token") ?? token.get();
  if (invited && !(known && invited.slice(-8) === origin.get())) {
    if (invited !== invitation.get()) unanswered.forget();
    invitation.set(invited);
    await register(invited).catch(fail);
  } else if (token.get() && known !== token.get()) {
    askToReplace(known);
  } else if (known) {
    await manage(known).catch(fail);
  } else {
    show(
      el("h1", {}, "You need an invitation"),
      el("p", {}, "Open the link, or scan the QR code, that the operator gave you."),
    );
  }
}

start();
