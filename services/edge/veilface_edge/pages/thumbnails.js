// Kept photos, each fetched once for as long as the page shows it, since every reading is audited.

import { path } from "./api.js";
import { el, fill } from "./dom.js";
import { say } from "./words.js";

export function thumbnails(api) {
  const fetched = new Map();

  const address = (person, photo) => api.file(path`people/${person}/photos/${photo.id}`).then(URL.createObjectURL);

  function failed(photo, frame, refusal) {
    // Asking again would not change that answer.
    if (refusal.reason === "desk_token") return fill(frame, say("photos.withheld"));
    fetched.delete(photo.id);
    fill(frame, say("photos.notShown"));
  }

  return (person, photo, alt) => {
    const frame = el("span", { class: "thumbnail" }, !photo.stored && say("photos.notKept"));
    if (photo.stored && !fetched.has(photo.id)) fetched.set(photo.id, address(person, photo));
    fetched.get(photo.id)?.then(
      (src) => fill(frame, el("img", { src, alt })),
      (refusal) => failed(photo, frame, refusal),
    );
    return frame;
  };
}
