// What a person sees with their own token.

import { path } from "../api.js";
import { confirmLoss, dialog, reveal } from "../dialogs.js";
import { attempt, badge, button, card, download, el, empty, quiet, row, show, slot, theirs, when } from "../dom.js";
import { live } from "../live.js";
import { linkTo } from "../secrets.js";
import { thumbnails } from "../thumbnails.js";
import { hasWords, listOf, say } from "../words.js";
import { offerList } from "./offers.js";
import { photoTaker } from "./photo.js";

const MAX_PHOTOS = 5;
// Decisions at one place that are no further apart than this are one visit.
const VISIT_GAP_MS = 60_000;

const item = (id, ...children) => el("li", { class: "row spread", "data-id": id }, children);

function visitsIn(decisions) {
  const visits = [];
  for (const { engine, at, detail } of decisions) {
    const isMatch = detail.outcome === "match";
    const visit = visits.findLast((each) => each.engine === engine && each.isMatch === isMatch);
    if (visit && Date.parse(visit.at) - Date.parse(at) <= VISIT_GAP_MS) visit.at = at;
    else visits.push({ engine, at, isMatch });
  }
  return visits;
}

function visitList({ visits, hasEarlier }) {
  if (!visits.length) return empty(say("visits.none"));
  const line = ({ engine, at, isMatch }) =>
    item(at, el("strong", {}, theirs(engine), !isMatch && [" ", badge("warn", say("visits.unmatched"))]), when(at));
  return [el("ul", { class: "list" }, visits.map(line)), hasEarlier && quiet(say("visits.earlier"))];
}

function photoList(api, reload) {
  const thumbnail = thumbnails(api);

  function add() {
    let taker;
    const content = (close, cancel) => {
      taker = photoTaker(say("photos.send"), async (image) => {
        await api.create("people/me/photos", { image, only_if_new: true }).finally(reload);
        close();
      });
      return [taker, row(cancel)];
    };
    dialog(say("photos.add"), content, () => taker.stop());
  }

  function remove(photo) {
    const erase = () => api.send("DELETE", path`people/me/photos/${photo.id}`).finally(reload);
    const warning = [thumbnail("me", photo, say("photo.yours")), " ", say("photos.removeWarning")];
    confirmLoss(say("photos.removeTitle"), warning, say("photos.remove"), erase);
  }

  return (photos) => {
    const line = (photo) =>
      item(
        photo.id,
        thumbnail("me", photo, say("photo.yours")),
        el("span", { class: "caption" }, say("photos.added", { date: when(photo.created_at) })),
        photos.length > 1 && button(say("photos.remove"), () => remove(photo), "small"),
      );
    return [
      photos.length < 2 && quiet(say("photos.advice")),
      el("ul", { class: "list" }, photos.map(line)),
      photos.length < MAX_PHOTOS && row(button(say("photos.add"), add)),
    ];
  };
}

function data(api, token, reopen) {
  const messages = slot();
  const save = async () => download("veilface-export.json", await api.get("people/me/export"));
  const get = button(say("data.download"), () => attempt(get, messages, save));
  const link = () => reveal(say("data.linkTitle"), say("data.linkWarning"), linkTo("enrol", { token }));
  // They are gone already if the answer to an earlier try was lost.
  const unlessGone = (refusal) => refusal.code === "not_found" || Promise.reject(refusal);
  const eraseAll = () =>
    api
      .send("DELETE", "people/me")
      .catch(unlessGone)
      .then(() => reopen);
  const erase = () => confirmLoss(say("data.eraseTitle"), say("data.eraseWarning"), say("data.eraseAll"), eraseAll);
  const choices = [get, button(say("data.link"), link), button(say("data.erase"), erase, "danger")];
  return card(say("data.title"), quiet(say("data.where")), messages, el("div", { class: "row choices" }, choices));
}

// `reopen` shows whatever is now true of this link.
export function showManage(api, token, notes, reopen) {
  const title = el("h1", {}, say("enrol.title"));

  async function load() {
    const history = api.get("people/me/history", { action: "decision", newest_first: true, limit: 200 });
    const me = api.get("people/me");
    me.catch((refusal) => ["not_found", "unauthorized"].includes(refusal.code) && reopen());
    const [person, offers, decisions] = await Promise.all([me, api.all("offers"), history]);
    // Or each step through a door would redraw the page.
    person.consents.forEach((consent) => delete consent.last_used_at);
    return { person, offers, visits: visitsIn(decisions.items), hasEarlier: Boolean(decisions.next_cursor) };
  }

  const reload = () => view.reload();
  const [places, photos] = [offerList(api, reload), photoList(api, reload)];
  const view = live(load, (state, isStale) => {
    const { name } = state.person;
    if (name) title.replaceChildren(...say("manage.hello", { name: theirs(name) }));
    return [
      card(say("manage.places"), places(state, isStale)),
      card(say("visits.title"), visitList(state)),
      card(say("photos.title"), photos(state.person.photos)),
    ];
  });
  show(title, notes, view, data(api, token, reopen));
}

export function showReceipt(api, { id }) {
  const draw = (receipt) => [
    hasWords(`receipt.${receipt.state}`) && el("p", {}, say(`receipt.${receipt.state}`)),
    receipt.unconfirmed_engines.length > 0 &&
      quiet(say("receipt.waiting", { places: theirs(listOf(receipt.unconfirmed_engines)) })),
    quiet(say("receipt.id", { id: el("code", {}, id), date: when(receipt.requested_at) })),
    row(button(say("receipt.download"), () => download("veilface-receipt.json", receipt))),
  ];
  show(
    el("h1", {}, say("receipt.title")),
    card(
      null,
      live(() => api.get(path`erasures/${id}`), draw),
    ),
  );
}
