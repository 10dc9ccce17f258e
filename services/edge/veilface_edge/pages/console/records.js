// One of two records that an operator compares.

import { el, quiet, row, slot, theirs, when } from "../dom.js";
import { nameOf } from "./names.js";

// `person` is missing if they have been erased.
export const record = (thumbnail, role, person) =>
  slot(
    el("h3", {}, `${role}: `, theirs(person ? nameOf(person) : "since erased")),
    person && quiet("Registered ", when(person.created_at)),
    person && row(person.photos.map((photo) => thumbnail(person.id, photo, `A photo of ${nameOf(person)}`))),
  );
