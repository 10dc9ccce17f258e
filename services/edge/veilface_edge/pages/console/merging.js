// Making one record of two.

import { path } from "../api.js";
import { ask, tell } from "../dialogs.js";
import { count, el, field, note, quiet, theirs } from "../dom.js";
import { thumbnails } from "../thumbnails.js";
import { nameOf } from "./names.js";
import { options, tick } from "./parts.js";
import { record } from "./records.js";

const MAX_PHOTOS = 5;
const ROLES = ["Earlier", "Later"];
const DETAILS = { name: "Name", external_id: "External id", attributes: "Attributes" };

const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export async function merge(api, pair, reload) {
  const both = await Promise.all([pair.person_id, pair.other_id].map((id) => api.get(path`people/${id}`)));
  const thumbnail = thumbnails(api);
  const either = (label, name, text) =>
    field(label, { name }, "select", options(both.map((person, index) => `${ROLES[index]}: ${text(person)}`)));
  // What only one of them has is kept without asking.
  const differing = Object.keys(DETAILS).filter(
    (name) => both.every((p) => p[name] != null) && shown(both[0][name]) !== shown(both[1][name]),
  );
  const photos = both.flatMap((person) => person.photos.map((photo) => ({ person, photo })));
  const box = ({ person, photo }, index) =>
    el(
      "label",
      {},
      el("input", { type: "checkbox", name: "erase", value: photo.id }),
      thumbnail(person.id, photo, ""),
      `Photo ${index + 1}`,
    );
  const excess = photos.length - MAX_PHOTOS;
  const fields = [
    both.map((person, index) => record(thumbnail, ROLES[index], person)),
    either("The record whose id and links stay", "kept", nameOf),
    differing.map((name) => either(`${DETAILS[name]} to keep`, name, (person) => shown(person[name]))),
    excess > 0 &&
      el(
        "fieldset",
        {},
        el("legend", {}, `A person has ${MAX_PHOTOS} photos at most. Choose ${count(excess, "photo")} to erase`),
        photos.map(box),
      ),
    api.may("admin") && tick("Merge even if the faces are not found alike", "even_if_unlike"),
    quiet("It takes the other's photos, consents and history. The stricter access holds. This cannot be undone."),
  ];

  async function send(data) {
    const kept = Number(data.get("kept"));
    const sides = differing.map((name) => [`${name}_from`, Number(data.get(name)) === kept ? "kept" : "other"]);
    const request = {
      other: both[1 - kept].id,
      ...Object.fromEntries(sides),
      erase_photos: data.getAll("erase"),
      even_if_unlike: data.has("even_if_unlike"),
    };
    const { person, notices } = await api.send("POST", path`people/${both[kept].id}/merge`, request).finally(reload);
    const done = note("good", theirs(nameOf(person)), " now has one record.");
    return () =>
      tell(
        "Merged",
        done,
        notices.map(({ detail }) => note("warn", detail)),
      );
  }
  ask("Are these one person?", fields, "Merge", send, "danger");
}
