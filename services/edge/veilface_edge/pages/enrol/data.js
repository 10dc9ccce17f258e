// What a person can do with their record as a whole.

import { path } from "../api.js";
import { ask, confirmLoss, reveal } from "../dialogs.js";
import { attempt, button, card, download, el, field, quiet, save, slot, timeZone } from "../dom.js";
import { linkTo } from "../secrets.js";
import { say } from "../words.js";

// `reload` is for after a correction, and `reopen` for after an erasure.
export function dataCard(api, token, reload, reopen) {
  const messages = slot();
  function choice(label, work) {
    const control = button(label, () => attempt(control, messages, work));
    return control;
  }

  async function rename() {
    const { name } = await api.get("people/me");
    const typed = field(say("data.name"), {
      name: "name",
      value: name,
      maxlength: 256,
      autocomplete: "name",
      dir: "auto",
    });
    ask(say("data.rename"), typed, say("data.saveName"), (data) =>
      api.send("PATCH", "people/me", { name: data.get("name").trim() || null }).finally(reload),
    );
  }

  const readable = async () =>
    save("veilface-export.html", await api.file(path`people/me/export/page?timezone=${timeZone}`));
  const exact = async () => download("veilface-export.json", await api.get("people/me/export"));
  const link = () => reveal(say("data.linkTitle"), say("data.linkWarning"), linkTo("enrol", { token }));
  // They are gone already if the answer to an earlier try was lost.
  const unlessGone = (refusal) => refusal.code === "not_found" || Promise.reject(refusal);
  const eraseAll = () =>
    api
      .send("DELETE", "people/me")
      .catch(unlessGone)
      .then(() => reopen);
  const erase = () => confirmLoss(say("data.eraseTitle"), say("data.eraseWarning"), say("data.eraseAll"), eraseAll);
  const choices = [
    choice(say("data.rename"), rename),
    choice(say("data.download"), readable),
    choice(say("data.downloadJson"), exact),
    button(say("data.link"), link),
    button(say("data.erase"), erase, "danger"),
  ];
  return card(say("data.title"), quiet(say("data.where")), messages, el("div", { class: "row choices" }, choices));
}
