// Kept photos, each fetched once for as long as the page shows it, since every reading is audited.

import { path } from "./api.js";
import { el, fill } from "./dom.js";
import { say } from "./words.js";

export function thumbnails(api) {
  const fetched = new Map();

  async function address(person, photo) {
    const reply = await api.open("GET", path`people/${person}/photos/${photo.id}`, {});
    return URL.createObjectURL(await reply.blob());
  }

  return (person, photo, alt) => {
    const frame = el("span", { class: "thumbnail" }, !photo.stored && say("photos.notKept"));
    if (photo.stored && !fetched.has(photo.id)) fetched.set(photo.id, address(person, photo));
    fetched.get(photo.id)?.then(
      (src) => fill(frame, el("img", { src, alt })),
      () => (fetched.delete(photo.id), fill(frame, say("photos.notShown"))),
    );
    return frame;
  };
}
