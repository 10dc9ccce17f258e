import { path } from "../api.js";
import { confirmLoss } from "../dialogs.js";
import { button, el, field, form, row, theirs, when } from "../dom.js";
import { invite, sharePersonal } from "./links.js";
import { action, code, filled, heading, listing, small } from "./parts.js";

export function people(api) {
  let query = {};
  const named = (person) => theirs(person.name ?? person.external_id ?? person.id);
  const remove = (route) => () => api.send("DELETE", route).then(list.reload);

  function consentLine(person, consent) {
    const consequence = [named(person), " will no longer be recognised at ", theirs(consent.engine), "."];
    const withdraw = () =>
      confirmLoss(
        "Withdraw this consent?",
        consequence,
        "Withdraw",
        remove(path`people/${person.id}/consents/${consent.engine}`),
      );
    const terms = [
      small(consent.purpose && [theirs(consent.purpose), ", "], "since ", when(consent.granted_at)),
      consent.notice_version && small("notice ", theirs(consent.notice_version)),
      consent.expires_at && small("until ", when(consent.expires_at)),
    ];
    return el(
      "div",
      { class: "consent" },
      el("div", {}, theirs(consent.engine), terms),
      button("Withdraw", withdraw, "small"),
    );
  }

  function erase(person) {
    const consequence = [named(person), " will be erased from every engine, with their photos. This cannot be undone."];
    confirmLoss("Erase this person?", consequence, "Erase", remove(path`people/${person.id}`));
  }

  const columns = {
    Person: (p) => [p.name ? el("strong", {}, theirs(p.name)) : "No name", small(code(p.id))],
    "External id": (p) => p.external_id && theirs(p.external_id),
    Photos: (p) => String(p.photos.length),
    Consents: (p) => (p.consents.length ? p.consents.map((consent) => consentLine(p, consent)) : small("None")),
    "": (p) =>
      row(
        action("Link", () => sharePersonal(api, p)),
        button("Erase", () => erase(p), "small danger"),
      ),
  };
  const list = listing(api, "people", () => query, columns, "No one was found. Invite a person, or change the search.");
  const search = form(
    [field("External id", { name: "external_id" }), field("Engine", { name: "engine", autocapitalize: "none" })],
    "Search",
    (data) => ((query = filled(data, "external_id", "engine")), list.reload()),
    { kind: "" },
  );
  return [
    heading(
      "People",
      action("Invite a person", () => invite(api), "primary"),
    ),
    el("div", { class: "filters" }, search),
    list,
  ];
}
