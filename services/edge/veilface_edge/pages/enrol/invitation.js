// An invitation registers one person. From then on it leads to their page, for whoever also has their face.

import { Api, path } from "../api.js";
import { card, el, field, note, quiet, refill, show, slot, theirs } from "../dom.js";
import { listOf, say } from "../words.js";
import { photoTaker } from "./photo.js";
import { turnTaker } from "./turns.js";

const USED = "invitation_used";

const demanding = (offers) => offers.find((offer) => offer.liveness === "challenge");

// `signedIn` gets the person's token and notes for them. `fail` gets a refusal of the link itself.
export async function showInvitation(api, warning, signedIn, fail) {
  const unlessFinal = (send) => (face) =>
    send(face).catch((refusal) => {
      if (refusal.reason === USED) showReturn();
      else if (refusal.code === "unauthorized") fail(refusal);
      else throw refusal;
    });

  function showReturn() {
    const send = async (image) => signedIn((await api.send("POST", "sign-in", { image })).key);
    show(
      el("h1", {}, say("return.title")),
      el("p", {}, say("return.why")),
      warning,
      card(null, photoTaker(say("return.send"), unlessFinal(send))),
      quiet(say("return.notStored")),
    );
  }

  // Gives the person, and the fields that registered them.
  async function firstToArrive(fields) {
    try {
      return [await api.create("people", fields), fields];
    } catch (refusal) {
      // A try whose answer was lost has used the invitation up. Asking again in just that way gives the answer.
      const [earlier] = refusal.reason === USED ? api.unanswered("people") : [];
      if (!earlier) throw refusal;
      return firstToArrive(earlier);
    }
  }

  async function register(fields) {
    const [{ token, name }, arrived] = await firstToArrive(fields);
    // Not if the name is the invitation's. Should this fail, their page shows the name, and can correct it.
    if (fields.name !== arrived.name && (name ?? "") === arrived.name)
      await new Api(token).send("PATCH", "people/me", { name: fields.name || null }).catch(() => {});
    return [token, note("good", say("register.done")), arrived !== fields && note("warn", say("register.earlierTry"))];
  }

  function showRegister(offers) {
    const name = field(say("register.name"), { name: "name", maxlength: 256, autocomplete: "name", dir: "auto" });
    const send = async (face) => signedIn(...(await register({ ...face, name: name.lastChild.value.trim() })));
    // The engines may have changed what they ask since the page was opened.
    const draw = async () => {
      const now = await api.all("offers");
      return api.send("POST", path`engines/${(demanding(now) ?? now[0]).engine}/challenges`);
    };
    const byTurns = () => turnTaker(unlessFinal(draw), unlessFinal(send));
    const sendPhoto = (image) =>
      send({ image }).catch((refusal) => {
        if (refusal.reason !== "challenge_required") throw refusal;
        refill(taker, note("warn", say("register.needsTurns")), byTurns());
        taker.querySelector("button")?.focus();
      });
    const taker = slot(demanding(offers) ? byTurns() : photoTaker(say("register.send"), unlessFinal(sendPhoto)));
    show(
      el("h1", {}, say("register.title")),
      el("p", {}, say("register.invited", { places: theirs(listOf(offers.map((offer) => offer.engine))) })),
      warning,
      card(null, name, quiet(say("register.nameKept")), el("p", {}, say("register.advice")), taker),
      quiet(say("register.promise")),
    );
  }

  await api.all("offers").then(showRegister, (refusal) => (refusal.reason === USED ? showReturn() : fail(refusal)));
}
