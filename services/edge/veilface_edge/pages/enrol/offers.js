// An engine's notice, and the switch that opts in to it.

import { path } from "../api.js";
import { attempt, el, empty, fill, note, quiet, slot, theirs, when } from "../dom.js";
import { Said, hasWords, listOf, say } from "../words.js";

const DAY_MS = 86_400_000;

function standing({ person, offers }, engine) {
  const [offer, consent, access] = [offers, person.consents, person.access].map((list) =>
    list.find((each) => each.engine === engine),
  );
  const state = consent ? "on" : person.held.includes(engine) ? "waiting" : "off";
  return { offer, consent, access, state, isRefused: person.refused.includes(engine) };
}

function facts(offer, consent) {
  const told = (consent ?? offer).release.map((name) =>
    name.startsWith("attributes.")
      ? say("places.told.attribute", { name: name.slice(11) })
      : say(`places.told.${name}`),
  );
  const lines = [
    say("places.told", { details: listOf(told) || say("places.told.nothing") }),
    offer.linked && say("places.linked"),
    consent?.expires_at && say("places.ends", { date: when(consent.expires_at) }),
    !consent && offer.consent_days && say("places.lasts", { count: offer.consent_days }),
    offer.inactivity_days && say("places.idle", { count: offer.inactivity_days }),
  ];
  return lines.filter(Boolean).map((line) => el("li", {}, line));
}

// The operator's say, which the switch does not change.
function accessNote({ reason, from, until } = {}) {
  if (!reason) return until && quiet(say("access.until", { date: when(until) }));
  const name = hasWords(`access.${reason}`) ? `access.${reason}` : "access.suspended";
  return note("warn", say(name, { date: when(reason === "not_started" ? from : until) }), " ", say("access.ask"));
}

// What was shown is what is agreed to, whatever the engine has changed since.
function termsOf({ purpose, notice_version, release, consent_days }) {
  const expires_at = consent_days && new Date(Date.now() + consent_days * DAY_MS).toISOString();
  return { purpose, notice_version, release, expires_at };
}

// Gives a function that draws the list. `reload` draws it again, and gives what is now so.
export function offerList(api, reload) {
  // By engine: what was last said of its switch, and the state of which that is true.
  const said = new Map();

  async function flip({ offer, state }, last) {
    const [route, isJoining] = [path`people/me/consents/${offer.engine}`, state === "off"];
    const sent = isJoining ? api.send("PUT", route, termsOf(offer)) : api.send("DELETE", route);
    const reply = await sent.catch((refusal) => ({ refusal }));
    // A request whose reply was lost may still have been carried out.
    const fresh = await reload();
    if (!fresh) throw ((last.state = "unknown"), new Said(say("places.noAnswer")));
    const now = standing(fresh, offer.engine);
    last.state = now.state;
    if (now.isRefused) return;
    if (now.state === state) {
      const isNew = isJoining && now.offer?.notice_version !== offer.notice_version;
      throw isNew ? new Said(say("places.noticeChanged")) : (reply.refusal ?? new Said(say("refusal.conflict")));
    }
    const notices = (reply.notices ?? []).map(({ code }) => `notice.${code}`).filter(hasWords);
    fill(
      last.messages,
      now.state === "on" && note("good", say("places.nowOn")),
      state === "on" && note("good", say("places.nowOff"), offer.linked && [" ", say("places.vendorTold")]),
      [...new Set(notices)].map((name) => note("warn", say(name))),
    );
  }

  function item(shown, isStale) {
    const { offer, consent } = shown;
    const state = isStale ? "unknown" : shown.state;
    if (!said.has(offer.engine)) said.set(offer.engine, { messages: slot() });
    const last = said.get(offer.engine);
    if (last.state !== state) fill(last.messages);
    const onclick = () => attempt(toggle, last.messages, isStale ? reload : () => flip(shown, last));
    const checked = String(shown.state !== "off");
    const properties = { type: "button", role: "switch", "aria-label": offer.engine, "aria-checked": checked, onclick };
    const toggle = el("button", { ...properties, "data-state": state }, el("span", {}, say(`places.${state}`)));
    const heading = el("div", {}, el("h3", {}, theirs(offer.engine)), theirs(consent?.purpose ?? offer.purpose));
    return el(
      "li",
      { class: "offer", "data-id": offer.engine },
      el("div", { class: "row spread" }, heading, toggle),
      offer.notice && el("p", { class: "notice", dir: "auto" }, offer.notice),
      el("ul", { class: "facts" }, facts(offer, consent)),
      accessNote(shown.access),
      state === "waiting" && note("warn", say("places.held")),
      shown.isRefused && note("bad", say("refusal.refused")),
      last.messages,
    );
  }

  return (data, isStale) => {
    if (!data.offers.length) return empty(say("places.none"));
    const items = data.offers.map(({ engine }) => item(standing(data, engine), isStale));
    return [
      data.person.erases_at && note("warn", say("places.lapsed", { date: when(data.person.erases_at) })),
      el("ul", { class: "list" }, items),
    ];
  };
}
