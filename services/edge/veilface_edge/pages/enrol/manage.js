// What a person sees with their own token.

import { linkTo, path } from "../api.js";
import { confirmLoss, dialog, reveal } from "../dialogs.js";
import {
  attempt,
  badge,
  button,
  card,
  download,
  el,
  empty,
  loaded,
  quiet,
  row,
  show,
  slot,
  theirs,
  when,
} from "../dom.js";
import { offerList } from "./offers.js";
import { photoTaker } from "./photo.js";

const MAX_PHOTOS = 5;
const STATES = {
  unsearchable: "No one can be matched to you any more. The last encrypted traces are being removed.",
  purged: "Your face, photos and details are gone from the live system. Old backups may hold them, encrypted.",
  shredded: "Your face, photos and details are gone, and the keys that could open old backups are destroyed.",
};

const item = (...children) => el("li", { class: "row spread" }, children);

function history(api) {
  const list = loaded(async () => {
    const page = await api.get("people/me/history", { action: "decision", newest_first: true, limit: 50 });
    if (!page.items.length) return empty("You have not been recognised anywhere yet.");
    const outcome = (entry) => entry.detail.outcome !== "match" && [" ", badge("warn", "Checked, not matched")];
    const line = (entry) => item(el("strong", {}, theirs(entry.engine), outcome(entry)), when(entry.at));
    return [
      el("ul", { class: "list" }, page.items.map(line)),
      page.next_cursor && quiet("The download has earlier ones."),
    ];
  });
  return card("Where you were recognised", list, row(button("Refresh", list.reload, "small")));
}

function photos(api) {
  function add() {
    let taker;
    const content = (close) => {
      taker = photoTaker("Add this photo", async (photo, id) => {
        await api.send("POST", "people/me/photos?only_if_new=true", photo, { "Idempotency-Key": id });
        close();
        list.reload();
      });
      return [taker, row(button("Cancel", close))];
    };
    dialog("Add a photo", content, () => taker.stop());
  }

  function remove(photo) {
    const erase = () => api.send("DELETE", path`people/me/photos/${photo.id}`).then(list.reload);
    confirmLoss("Remove this photo?", "It will no longer be used to recognise you.", "Remove", erase);
  }

  const list = loaded(async () => {
    const { photos } = await api.get("people/me");
    const line = (photo) =>
      item(
        el("span", {}, "Added ", when(photo.created_at)),
        photos.length > 1 && button("Remove", () => remove(photo), "small"),
      );
    return [
      photos.length < 2 && quiet("Another photo, in different light, helps you be recognised more often."),
      el("ul", { class: "list" }, photos.map(line)),
      photos.length < MAX_PHOTOS && row(button("Add a photo", add)),
    ];
  });
  return card("Your photos", list);
}

function data(api, token) {
  const messages = slot();
  const save = async () => download("veilface-export.json", await api.get("people/me/export"));
  const get = button("Download my data", () => attempt(get, messages, save));
  const link = () =>
    reveal(
      "Your private link",
      "It opens this page on another device. Whoever has it can act as you.",
      linkTo("enrol", { token }),
    );
  const erase = () =>
    confirmLoss(
      "Erase everything?",
      "Your face, photos and details are erased, everywhere. This cannot be undone.",
      "Erase everything",
      async () => showReceipt(api, await api.send("DELETE", "people/me")),
    );
  const choices = [get, button("My private link", link), button("Erase me", erase, "danger")];
  const where = quiet("Only this browser knows that it is you. Keep your private link, to come back from another.");
  return card("Your data", where, messages, el("div", { class: "row choices" }, choices));
}

export function showManage(api, token, person, offers, ...notes) {
  show(
    el("h1", {}, person.name ? ["Hello, ", theirs(person.name)] : "Your face"),
    notes,
    card("Where your face may be used", offerList(api, offers, person)),
    history(api),
    photos(api),
    data(api, token),
  );
}

export function showReceipt(api, { id }) {
  const state = loaded(async () => {
    const receipt = await api.get(path`erasures/${id}`);
    const waiting = receipt.unconfirmed_engines.join(", ");
    return [
      el("p", {}, STATES[receipt.state] ?? receipt.state),
      waiting && quiet("Still to confirm: ", theirs(waiting)),
      quiet("Receipt ", el("code", {}, id), ", ", when(receipt.requested_at)),
      row(
        button("Download the receipt", () => download("veilface-receipt.json", receipt)),
        button("Refresh", state.reload),
      ),
    ];
  });
  show(el("h1", {}, "You have been erased"), card(null, state));
}
