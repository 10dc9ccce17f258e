// What a person sees with their own token.

import { path } from "../api.js";
import { confirmLoss, dialog } from "../dialogs.js";
import { badge, button, card, download, el, empty, fill, quiet, row, show, slot, theirs, when } from "../dom.js";
import { live } from "../live.js";
import { thumbnails } from "../thumbnails.js";
import { hasWords, listOf, say } from "../words.js";
import { dataCard } from "./data.js";
import { offerList } from "./offers.js";
import { photoTaker } from "./photo.js";

const MAX_PHOTOS = 5;
// Decisions at one place that are no further apart than this are one visit.
const VISIT_GAP_MS = 60_000;

const item = (id, ...children) => el("li", { class: "row spread", "data-id": id }, children);

function visitsIn(decisions) {
  const visits = [];
  for (const { engine, at, detail } of decisions) {
    const mark = detail.outcome === "denied" ? "visits.denied" : detail.outcome !== "match" && "visits.unmatched";
    const place = detail.door ? `${engine}, ${detail.door}` : engine;
    const visit = visits.findLast((each) => each.place === place && each.mark === mark);
    if (visit && Date.parse(visit.at) - Date.parse(at) <= VISIT_GAP_MS) visit.at = at;
    else visits.push({ place, at, mark });
  }
  return visits;
}

function visitList({ visits, hasEarlier }) {
  if (!visits.length) return empty(say("visits.none"));
  const line = ({ place, at, mark }) =>
    item(at, el("strong", {}, theirs(place), mark && [" ", badge("warn", say(mark))]), when(at));
  return [el("ul", { class: "list" }, visits.map(line)), hasEarlier && quiet(say("visits.earlier"))];
}

function photoList(api, reload) {
  const thumbnail = thumbnails(api);
  // Only a refusal tells that a link is a front desk's, which changes no photos.
  let isFromDesk = false;
  const change = (request) =>
    request
      .catch((refusal) => {
        isFromDesk ||= refusal.reason === "desk_token";
        throw refusal;
      })
      .finally(reload);

  function add() {
    let taker;
    const content = (close, cancel) => {
      taker = photoTaker(say("photos.send"), async (image) => {
        await change(api.create("people/me/photos", { image, only_if_new: true }));
        close();
      });
      return [taker, row(cancel)];
    };
    dialog(say("photos.add"), content, () => taker.stop());
  }

  function remove(photo) {
    const erase = () => change(api.send("DELETE", path`people/me/photos/${photo.id}`));
    const warning = [thumbnail("me", photo, say("photo.yours")), " ", say("photos.removeWarning")];
    confirmLoss(say("photos.removeTitle"), warning, say("photos.remove"), erase);
  }

  function draw(photos, mayChange) {
    const line = (photo) =>
      item(
        photo.id,
        thumbnail("me", photo, say("photo.yours")),
        el("span", { class: "caption" }, say("photos.added", { date: when(photo.created_at) })),
        mayChange && photos.length > 1 && button(say("photos.remove"), () => remove(photo), "small"),
      );
    return [
      mayChange ? photos.length < 2 && quiet(say("photos.advice")) : quiet(say("refusal.desk_token")),
      el("ul", { class: "list" }, photos.map(line)),
      mayChange && photos.length < MAX_PHOTOS && row(button(say("photos.add"), add)),
    ];
  }

  return { draw, mayChange: () => !isFromDesk };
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
    const [visits, hasEarlier] = [visitsIn(decisions.items), Boolean(decisions.next_cursor)];
    return { person, offers, visits, hasEarlier, mayChangePhotos: photos.mayChange() };
  }

  const reload = () => view.reload();
  const [places, photos] = [offerList(api, reload), photoList(api, reload)];
  const view = live(load, (state, isStale) => {
    const { name } = state.person;
    fill(title, name ? say("manage.hello", { name: theirs(name) }) : say("enrol.title"));
    return [
      card(say("manage.places"), places(state, isStale)),
      card(say("visits.title"), visitList(state)),
      card(say("photos.title"), photos.draw(state.person.photos, state.mayChangePhotos)),
    ];
  });
  show(title, notes, view, dataCard(api, token, reload, reopen));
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
