// Why a person is not let in.

import { path } from "../api.js";
import { tell } from "../dialogs.js";
import { count, el, field, note, quiet, row, theirs, when } from "../dom.js";
import { live } from "../live.js";
import { Said } from "../words.js";
import { nameOf } from "./names.js";
import { action, options } from "./parts.js";

// A door's and an engine's ids may be the same, so each place is named by its query.
const placeChoices = (doors, engines) =>
  Object.fromEntries([
    ...doors.map(({ id }) => [`door=${id}`, `Door ${id}`]),
    ...engines.map((id) => [`engine=${id}`, `Engine ${id}`]),
  ]);

export async function explainAdmission(api, person) {
  const [doors, engines] = await Promise.all([api.all("doors"), api.hostedIds()]);
  if (!engines.length) throw new Said("Only an engine with a gallery here can tell, and this key has none.");
  const usual = [...person.engines, ...person.access.map(({ engine }) => engine)].find((id) => engines.includes(id));
  const door = doors.find(({ engine }) => engine === usual);
  const choices = options(placeChoices(doors, engines), door ? `door=${door.id}` : `engine=${usual}`);
  const menu = field("At", { onchange: () => view.restart() }, "select", choices);
  const place = () => Object.fromEntries(new URLSearchParams(menu.lastChild.value));

  function draw({ engine, allowed, obstacles, warnings, refused, unrecognised }) {
    const unlock = () => api.send("DELETE", path`engines/${engine}/lockouts/${person.id}`).then(view.reload);
    const told = (tone, { reason, detail, advice, at }) => [
      note(tone, detail, at && [" (", when(at), ")"], " ", advice),
      reason === "locked_out" && row(action("End the lock-out", unlock)),
    ];
    const attempt = ({ at, door, detail }) => el("li", {}, when(at), door && [", ", theirs(door)], ": ", detail);
    const nameless = Object.values(unrecognised).reduce((sum, number) => sum + number, 0);
    return [
      allowed && note("good", "They would be let in now, if their face were recognised."),
      obstacles.map((each) => told("bad", each)),
      warnings.map((each) => told("warn", each)),
      refused.length > 0 && [el("h3", {}, "Their latest refusals"), el("ul", {}, refused.map(attempt))],
      nameless > 0 &&
        quiet(`In the last ten minutes, ${count(nameless, "attempt")} here named no one. Theirs may be among them.`),
    ];
  }

  // Each answer opens the person's kept photos, which is audited.
  const view = live(() => api.get(path`people/${person.id}/admission`, place()), draw, { isCostly: () => true });
  tell(`Is ${nameOf(person)} let in?`, menu, view);
}
