// How an engine tells a person from a picture, and the ways round it that an operator can give.

import { path } from "../api.js";
import { ask } from "../dialogs.js";
import { badge, button, el, field, fill, note, quiet, row, slot, theirs } from "../dom.js";
import { nameOf } from "./names.js";
import { action, options } from "./parts.js";

const MODES = { passive: "Passive", challenge: "Challenge", off: "Off" };
const MEANINGS = {
  passive: "Each frame is checked for signs of paper or a screen. A picture that fills an uploaded frame can pass.",
  challenge: "People must also turn their head as they are told. It takes a kiosk: the engine's cameras are refused.",
  off: "Anyone's photo of a member matches, and a kiosk takes uploads. It is for engines that search files.",
};

export const livenessOf = ({ liveness }) => (liveness === "off" ? badge("warn", MODES.off) : MODES[liveness]);

export function livenessField(chosen = "passive") {
  const meaning = el("p", { class: "quiet", id: "liveness-meaning", "aria-live": "polite" }, MEANINGS[chosen]);
  const onchange = (event) => fill(meaning, MEANINGS[event.target.value]);
  const properties = { name: "liveness", "aria-describedby": meaning.id, onchange };
  return [field("Liveness: telling a person from a picture", properties, "select", options(MODES, chosen)), meaning];
}

export function lockOutEnder(api, engine) {
  const ended = slot();
  async function unlock() {
    fill(ended);
    await api.send("DELETE", path`engines/${engine.id}/challenges`);
    fill(ended, note("good", "Its failed challenges are forgotten."));
  }
  const why = quiet("A kiosk or an invitation whose challenges keep failing is locked out for a while.");
  return [why, row(action("End lock-outs now", unlock)), ended];
}

export function changeLiveness(api, engine, reload) {
  const fields = [livenessField(engine.liveness), lockOutEnder(api, engine)];
  ask(`Liveness at ${engine.id}`, fields, "Save", (data) =>
    api.send("PATCH", path`engines/${engine.id}`, { liveness: data.get("liveness") }).finally(reload),
  );
}

export function exemptionButton(api, person, { engine, exempt }, reload) {
  const [method, label, title, effect] = exempt
    ? ["DELETE", "End exemption", "End this exemption?", " will have to turn their head again at "]
    : ["PUT", "Exempt", "Exempt from the challenge?", " will be let in on the passive check alone at "];
  const consequence = [
    el("p", {}, theirs(nameOf(person)), effect, theirs(engine), "."),
    !exempt && quiet("It is for someone who cannot turn their head. A picture of them is then more likely to pass."),
  ];
  const send = () => api.send(method, path`engines/${engine}/exemptions/${person.id}`).finally(reload);
  return button(label, () => ask(title, consequence, label, send), "small");
}
