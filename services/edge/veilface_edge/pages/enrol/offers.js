// An engine's notice, and the switch that opts in to it.

import { path } from "../api.js";
import { attempt, count, el, empty, fill, note, slot, theirs, when } from "../dom.js";

const DETAILS = { name: "your name", external_id: "your reference number", attributes: "all details held about you" };
const DAY_MS = 86_400_000;

const isAt = (offer) => (other) => other.engine === offer.engine;
const consentTo = (offer, person) => person.consents.find(isAt(offer));

function facts(offer, consent) {
  const told = (consent ?? offer).release.map((name) => DETAILS[name] ?? `your “${name.replace("attributes.", "")}”`);
  const lines = [
    `When it recognises you, it is told ${new Intl.ListFormat("en").format(told) || "nothing but an id"}.`,
    offer.linked && "It is run by another company, which is given your photos.",
    consent?.expires_at && ["Your consent ends on ", when(consent.expires_at), "."],
    !consent && offer.consent_days && `Your consent would last ${count(offer.consent_days, "day")}.`,
    offer.inactivity_days && `It ends after ${count(offer.inactivity_days, "day")} without use.`,
  ];
  return lines.filter(Boolean).map((line) => el("li", {}, line));
}

function offerItem(api, offer, consent, optedIn) {
  const [heading, about, messages] = [el("div"), slot(), slot()];
  const route = path`people/me/consents/${offer.engine}`;
  const toggle = el("button", { type: "button", role: "switch", "aria-label": offer.engine });
  let isKnown = true;

  function draw() {
    fill(heading, el("h3", {}, theirs(offer.engine)), theirs(consent?.purpose ?? offer.purpose));
    fill(toggle, el("span", {}, !isKnown ? "Unknown" : consent ? "On" : "Off")).ariaChecked = String(Boolean(consent));
    const notice = offer.notice && el("p", { class: "notice", dir: "auto" }, offer.notice);
    fill(about, notice, el("ul", { class: "facts" }, facts(offer, consent)));
  }

  // What was shown is what is agreed to, whatever the engine has changed since.
  function optIn() {
    const { purpose, notice_version, release, consent_days } = offer;
    const expires_at = consent_days && new Date(Date.now() + consent_days * DAY_MS).toISOString();
    return api.send("PUT", route, { purpose, notice_version, release, expires_at });
  }

  // A request whose reply was lost may still have been carried out.
  async function catchUp() {
    isKnown = false;
    const [person, offers] = await Promise.all([api.get("people/me"), api.all("offers")]).catch(() => {
      throw new Error("Veilface did not answer, so this may be on or off. Press the switch to find out.");
    });
    [consent, offer, isKnown] = [consentTo(offer, person), offers.find(isAt(offer)) ?? offer, true];
  }

  async function flip() {
    if (!isKnown) return catchUp();
    const { notice_version } = offer;
    const wanted = !consent;
    try {
      consent = wanted ? await optIn() : (await api.send("DELETE", route), null);
    } catch (refusal) {
      await catchUp();
      const isNew = wanted && offer.notice_version !== notice_version;
      if (Boolean(consent) !== wanted) throw isNew ? new Error("The notice has changed. Read it first.") : refusal;
    }
    if (consent) optedIn();
    const outcome = consent ? "It can recognise you from now on." : "It can no longer recognise you.";
    const vendor = " The company is being told to delete your photos.";
    fill(
      messages,
      note("good", outcome, !consent && offer.linked && vendor),
      consent?.notices?.map((n) => note("warn", n.detail)),
    );
  }

  toggle.addEventListener("click", () => attempt(toggle, messages, () => flip().finally(draw)));
  draw();
  return el("li", { class: "offer" }, el("div", { class: "row spread" }, heading, toggle), about, messages);
}

export function offerList(api, offers, person) {
  if (!offers.length) return empty("No place is on offer to you yet.");
  const lapsed = slot();
  const warning = "Your consent has ended. Unless you switch a place on, you will be erased on ";
  if (person.erases_at) fill(lapsed, note("warn", warning, when(person.erases_at), "."));
  const items = offers.map((offer) => offerItem(api, offer, consentTo(offer, person), () => fill(lapsed)));
  return el("div", {}, lapsed, el("ul", { class: "list" }, items));
}
