import { badge, el, quiet, theirs, when } from "../dom.js";
import { chosen, engineMenu, filterForm, menu, resolved, whoField } from "./filters.js";
import { Names, personLink } from "./names.js";
import { code, heading, listing, small } from "./parts.js";

const ACTIONS = {
  decision: "Face checked",
  "person.registered": "Person registered",
  "person.signed_in": "Person signed in by face",
  "person.sign_in_refused": "Sign-in by face refused",
  "person.locked_out": "Person locked out",
  "person.unlocked": "Lock-out ended",
  "liveness.failed": "Invitation's face not live",
  "challenges.unlocked": "Challenge lock-outs ended",
  "exemption.granted": "Exempted from the challenge",
  "exemption.ended": "Exemption ended",
  "person.exported": "Person's data downloaded",
  "person.erased": "Person erased",
  "photo.added": "Photo added",
  "photo.read": "Photo opened",
  "photo.erased": "Photo erased",
  "consent.granted": "Opted in",
  "consent.held": "Opt-in held for an operator",
  "consent.renewed": "Consent renewed",
  "consent.withdrawn": "Consent ended",
  "key.created": "Key or link made",
  "key.revoked": "Key or link ended",
  "invitation.changed": "Invitation changed",
  "engine.created": "Engine created",
  "engine.changed": "Engine changed",
  "engine.tightened": "Thresholds tightened",
  "engine.move_started": "Change of model begun",
  "engine.move_cancelled": "Change of model cancelled",
  "engine.moved": "Model changed",
  "link.changed": "Vendor's link changed or tried",
  "link.replayed": "Events sent again",
  "camera.viewed": "Camera watched",
  "file.sealed": "Image sealed",
  "file.opened": "Image opened",
  "video.sealed": "Video sealed",
  "video.opened": "Video opened",
  "encryption_key.rotated": "Encryption key rotated",
  "encryption_key.retired": "Encryption key retired",
  "encryption_key.destroyed": "Encryption key destroyed",
  "encryption_key.abandoned": "Encryption key abandoned",
  "retention.changed": "Retention changed",
  "data.restored": "Backup restored",
};
const CHOICES = { "": "Any", ...ACTIONS };

export function audit(api) {
  const names = new Names(api);

  async function query() {
    const { engine, personId } = await resolved(api, { mayBeErased: true });
    return { action: chosen("action", CHOICES), engine, person_id: personId, newest_first: true };
  }

  const complete = async (entry) => ({
    ...entry,
    id: entry.sequence,
    person: entry.person_id && (await names.person(entry.person_id)),
    by: await names.actor(entry.actor),
    key: /^(key|camera)\./.test(entry.action) && (await names.actor(entry.reference)),
  });
  const detail = ([name, value]) =>
    (value ?? "") !== "" && small(name, ": ", theirs(typeof value === "string" ? value : JSON.stringify(value)));
  const columns = {
    Entry: (e) => [e.sequence.toLocaleString(), small(when(e.at, "medium"))],
    Action: (e) => [
      el("strong", {}, ACTIONS[e.action] ?? e.action),
      e.detail.outcome === "not_live" && [" ", badge("bad", "Not live")],
      e.key && small(theirs(e.key)),
      Object.entries(e.detail).map(detail),
    ],
    Engine: (e) => e.engine && theirs(e.engine),
    Person: (e) => e.person && [personLink(e.person), !e.person.name && small(code(e.person_id))],
    By: (e) => theirs(e.by),
  };
  const list = listing(api, "audit", columns, "Nothing of that kind has happened.", { query, complete });
  const fields = [menu("Action", "action", CHOICES), engineMenu(api), whoField()];
  const proof = quiet(code("veilface audit verify"), " checks that no entry was changed or removed.");
  return [heading("Audit log"), filterForm(fields, "Filter", list), list, proof];
}
