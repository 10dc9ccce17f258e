// Pairs of records that an engine takes for each other.

import { path } from "../api.js";
import { ask } from "../dialogs.js";
import { button, count, el, fill, note, quiet, row, slot, theirs, when } from "../dom.js";
import { Said } from "../words.js";
import { asked, chosen, engineMenu, filterForm, menu } from "./filters.js";
import { merge } from "./merging.js";
import { Names, personLink } from "./names.js";
import { action, heading, listing } from "./parts.js";

const KINDS = { "": "Undecided", dismissed: "Said to be two people" };

export function duplicates(api) {
  const [names, progress] = [new Names(api), slot()];

  async function engines() {
    const [hosted, { engine }] = [await api.hostedIds(), asked()];
    if (engine && !hosted.includes(engine)) throw new Said(`There is no engine “${engine}” with a gallery here.`);
    return engine ? [engine] : hosted;
  }

  // Its cursor is the engine that it has come to, and that engine's own.
  async function read({ cursor, limit }) {
    const [all, dismissed, items] = [await engines(), Boolean(chosen("kind", KINDS)), []];
    let [index, within] = cursor || [0, ""];
    while (index < all.length && items.length < limit) {
      const page = await api.get(path`engines/${all[index]}/duplicates`, { cursor: within, limit, dismissed });
      items.push(...page.items);
      [index, within] = page.next_cursor ? [index, page.next_cursor] : [index + 1, ""];
    }
    return { items, next_cursor: index < all.length ? [index, within] : null };
  }

  // It stops when the operator leaves the screen.
  async function scan() {
    const total = { photos: 0, found: 0, unusable_photos: 0, people_without_photo: 0 };
    const sofar = () => `Searched for ${count(total.photos, "photo")}, and found ${count(total.found, "new pair")}.`;
    fill(progress);
    for (const engine of await engines()) {
      for (let cursor; cursor !== null && progress.isConnected;) {
        const step = await api.send("POST", path`engines/${engine}/scan`, { cursor });
        Object.keys(total).forEach((name) => (total[name] += step[name] ?? 0));
        cursor = step.next_cursor;
        fill(progress, quiet("Not finished. ", sofar()));
      }
    }
    fill(
      progress,
      note("good", sofar()),
      total.unusable_photos > 0 && note("warn", `${count(total.unusable_photos, "photo")} could not be used.`),
      total.people_without_photo > 0 &&
        note(
          "warn",
          `${count(total.people_without_photo, "person has", "people have")} no kept photo. Two such people are never compared.`,
        ),
    );
    await list.reload();
  }

  function dismiss({ id, engine }) {
    const effect = el("p", {}, "No later scan lists them again, and only an admin can then merge them.");
    ask("Are these two people?", effect, "They are two people", () =>
      api.send("DELETE", path`engines/${engine}/duplicates/${id}`).finally(list.reload),
    );
  }

  const complete = async (pair) => ({
    ...pair,
    earlier: await names.person(pair.person_id),
    later: await names.person(pair.other_id),
  });
  const columns = {
    Earlier: (p) => personLink(p.earlier),
    Later: (p) => personLink(p.later),
    Engine: (p) => theirs(p.engine),
    Found: (p) => when(p.found_at),
    "": (p) =>
      row(
        (!p.dismissed || api.may("admin")) && action("Compare", () => merge(api, p, list.reload)),
        !p.dismissed && button("Two people", () => dismiss(p), "small"),
      ),
  };
  const list = listing(api, read, columns, "No such pair is known. A scan searches for each kept photo.", { complete });
  const filters = filterForm([engineMenu(api), menu("Kind", "kind", KINDS)], "Show", list);
  return [heading("Duplicates", action("Scan", scan, "primary")), filters, progress, list];
}
