import { path } from "../api.js";
import { confirmLoss } from "../dialogs.js";
import { badge, button, el, field, fill, note, row, save, slot, theirs, when } from "../dom.js";
import { changeAccess, describeAccess } from "./access.js";
import { explainAdmission } from "./admission.js";
import { correctDetails } from "./details.js";
import { asText } from "./editors.js";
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
        api.may("manage") &&
          (consent.exempt || consent.isChallenged) &&
          exemptionButton(api, person, consent, list.reload),
        api.may("enroll") &&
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
      return api.may("manage") ? () => (location.hash = `erasures?id=${receipt.id}`) : list.reload;
    });
  }

  const exportOf = async ({ id }) => save(`veilface-export-${id}.html`, await api.file(path`people/${id}/export/page`));
  const attribute = ([name, value]) => small(theirs(name), ": ", theirs(asText(value)));
  const columns = {
    Person: (p) => [
      p.name ? el("strong", {}, theirs(p.name)) : "No name",
      Object.entries(p.attributes).map(attribute),
      small(code(p.id)),
    ],
    "External id": (p) => p.external_id && theirs(p.external_id),
    Photos: (p) => String(p.photos.length),
    Consents: (p) => [
      p.consents.map((consent) => consentLine(p, consent)),
      p.held.map((engine) =>
        el(
          "div",
          {},
          theirs(engine),
          " ",
          badge("warn", api.may("manage") ? "Waiting for you" : "Waiting for a manager"),
        ),
      ),
      !p.consents.length && !p.held.length && small("None"),
    ],
    Access: describeAccess,
    "": (p) =>
      row(
        action("Access", () => changeAccess(api, p, list.reload)),
        action("Why not let in?", () => explainAdmission(api, p)),
        api.may("enroll") && action("Details", () => correctDetails(api, p, list.reload)),
        api.may("manage") && [
          el("a", { class: "button small", href: `#audit?who=${p.id}` }, "History"),
          action("Export", () => exportOf(p)),
        ],
        action("Link", () => sharePersonal(api, p)),
        api.may("enroll") && button("Erase", () => erase(p), "small danger"),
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

  // It has no `name`, so that it is not kept in the address, and so in the browser's history.
  const [nameField, tooMany] = [field("Part of a name", { type: "search", maxlength: 256, dir: "auto" }), slot()];
  let text = "";

  async function read(asked) {
    if (!text) return (fill(tooMany), api.get("people", asked));
    const { items, has_more } = await api.send("POST", "people/search", { text });
    fill(tooMany, has_more && note("warn", "More people fit than were fetched. Give more of the name."));
    const fits = ({ id, engines }) =>
      (!asked.id || id === asked.id) && (!asked.engine || engines.includes(asked.engine));
    return { items: items.filter(fits) };
  }

  // A search by name opens every record.
  const isCostly = () => Boolean(text);
  const list = listing(api, read, columns, "No one is here. Invite a person, or widen the search.", {
    query,
    complete,
    isCostly,
  });
  const search = { restart: () => ((text = nameField.lastChild.value.trim()), list.restart()) };
  return [
    heading(
      "People",
      action("Invite a person", () => invite(api), "primary"),
    ),
    api.may("manage") && holds(api, new Names(api), list.reload),
    filterForm([nameField, whoField(), engineMenu(api)], "Search", search),
    tooMany,
    list,
  ];
}
