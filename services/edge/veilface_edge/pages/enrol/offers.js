// An engine's notice, and the switch that opts in to it.

import { path } from "../api.js";
import { attempt, count, el, empty, fill, note, slot, theirs, when } from "../dom.js";

const DETAILS = { name: "your name", external_id: "your reference number", attributes: "all details held about you" };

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

function offerItem(api, offer, consent) {
  const [terms, messages] = [el("ul", { class: "facts" }), slot()];
  const route = path`people/me/consents/${offer.engine}`;
  const toggle = el("button", { type: "button", role: "switch", "aria-label": offer.engine });

  function draw() {
    fill(toggle, el("span", {}, consent ? "On" : "Off")).ariaChecked = String(Boolean(consent));
    fill(terms, facts(offer, consent));
  }

  async function flip() {
    if (consent) {
      await api.send("DELETE", route);
      consent = null;
    } else {
      // What was shown is what is agreed to, whatever the engine has changed since.
      const { purpose, notice_version, release } = offer;
      consent = await api.send("PUT", route, { purpose, notice_version, release });
    }
    draw();
    const outcome = consent ? "It can recognise you from now on." : "It can no longer recognise you.";
    const vendor = " The company is being told to delete your photos.";
    fill(
      messages,
      note("good", outcome, !consent && offer.linked && vendor),
      consent?.notices.map((n) => note("warn", n.detail)),
    );
  }

  toggle.addEventListener("click", () => attempt(toggle, messages, flip));
  draw();
  const heading = el(
    "div",
    {},
    el("h3", {}, theirs(offer.engine)),
    theirs((consent ?? offer).purpose ?? offer.purpose),
  );
  const notice = offer.notice && el("p", { class: "notice", dir: "auto" }, offer.notice);
  return el("li", { class: "offer" }, el("div", { class: "row spread" }, heading, toggle), notice, terms, messages);
}

export function offerList(api, offers, person) {
  if (!offers.length) return empty("No place is on offer to you yet.");
  const consentTo = (offer) => person.consents.find((consent) => consent.engine === offer.engine);
  return el(
    "ul",
    { class: "list" },
    offers.map((offer) => offerItem(api, offer, consentTo(offer))),
  );
}
