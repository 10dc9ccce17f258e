import { path } from "../api.js";
import { confirmLoss } from "../dialogs.js";
import { badge, button, el, row, theirs, when } from "../dom.js";
import { engineMenu, filterForm, resolved, whoField } from "./filters.js";
import { holds } from "./holds.js";
import { invite, sharePersonal } from "./links.js";
import { exemptionButton } from "./liveness.js";
import { Names, nameOf } from "./names.js";
import { action, code, heading, listing, small } from "./parts.js";

export function people(api) {
  function consentLine(person, consent) {
    const consequence = [theirs(nameOf(person)), " will no longer be recognised at ", theirs(consent.engine), "."];
    const withdraw = () =>
      api.send("DELETE", path`people/${person.id}/consents/${consent.engine}`).finally(list.reload);
    const terms = [
      small(consent.purpose && [theirs(consent.purpose), ", "], "since ", when(consent.granted_at)),
      consent.notice_version && small("notice ", theirs(consent.notice_version)),
      consent.expires_at && small("until ", when(consent.expires_at)),
      consent.exempt && small("exempt from the challenge"),
    ];
    return el(
      "div",
      { class: "consent", "data-id": `${person.id} ${consent.engine}` },
      el("div", {}, theirs(consent.engine), terms),
      row(
        (consent.exempt || consent.isChallenged) && exemptionButton(api, person, consent, list.reload),
        button("Withdraw", () => confirmLoss("Withdraw this consent?", consequence, "Withdraw", withdraw), "small"),
      ),
    );
  }

  function erase(person) {
    const consequence = [
      theirs(nameOf(person)),
      " will be erased from every engine, with their photos. This cannot be undone.",
    ];
    confirmLoss("Erase this person?", consequence, "Erase", async () => {
      const receipt = await api.send("DELETE", path`people/${person.id}`);
      return () => (location.hash = `erasures?id=${receipt.id}`);
    });
  }

  const columns = {
    Person: (p) => [p.name ? el("strong", {}, theirs(p.name)) : "No name", small(code(p.id))],
    "External id": (p) => p.external_id && theirs(p.external_id),
    Photos: (p) => String(p.photos.length),
    Consents: (p) => [
      p.consents.map((consent) => consentLine(p, consent)),
      p.held.map((engine) => el("div", {}, theirs(engine), " ", badge("warn", "Waiting for you"))),
      !p.consents.length && !p.held.length && small("None"),
    ],
    "": (p) =>
      row(
        el("a", { class: "button small", href: `#audit?who=${p.id}` }, "History"),
        action("Link", () => sharePersonal(api, p)),
        button("Erase", () => erase(p), "small danger"),
      ),
  };
  let challenging;

  async function query() {
    const [{ engine, personId }, engines] = await Promise.all([resolved(api), api.all("engines")]);
    challenging = engines.filter(({ liveness }) => liveness === "challenge").map(({ id }) => id);
    return { engine, id: personId };
  }

  function complete(person) {
    for (const consent of person.consents) {
      delete consent.last_used_at;
      consent.isChallenged = challenging.includes(consent.engine);
    }
    return person;
  }

  const list = listing(api, "people", columns, "No one is here. Invite a person, or widen the search.", {
    query,
    complete,
  });
  return [
    heading(
      "People",
      action("Invite a person", () => invite(api), "primary"),
    ),
    holds(api, new Names(api), list.reload),
    filterForm([whoField(), engineMenu(api)], "Search", list),
    list,
  ];
}
