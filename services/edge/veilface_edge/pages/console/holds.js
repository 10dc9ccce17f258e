// People who opted in with a face that is in the engine already, and who wait for an operator to decide.

import { path } from "../api.js";
import { dialog } from "../dialogs.js";
import { card, quiet, row, theirs, when } from "../dom.js";
import { live } from "../live.js";
import { thumbnails } from "../thumbnails.js";
import { Said } from "../words.js";
import { personLink } from "./names.js";
import { action, small, table } from "./parts.js";
import { record } from "./records.js";

const ADVICE = [
  "If these are two people, such as twins, let the one who is waiting in. Either may then be told that the door is not sure who they are.",
  "If it is one person, or one has used the other's photo, find out which record is the right one: it may be the one that is waiting. Erase the other under People, where Link also gives a person their way back to a record. A refusal stands until an admin opts the person in.",
];

export function holds(api, names, changed) {
  async function review(hold) {
    const thumbnail = thumbnails(api);
    const route = path`people/${hold.person_id}/consents/${hold.engine}`;
    const found = await Promise.all([hold.person_id, hold.resembles].map((id) => api.get("people", { id })));
    const side = ({ items: [person] }, index) => record(thumbnail, index ? "Enrolled already" : "Waiting", person);
    dialog(`A second record at ${hold.engine}`, (close, cancel) => {
      const decide = (method) => async () => {
        // To refuse someone whom another operator has let in would withdraw their consent.
        const { held } = await api.get(path`people/${hold.person_id}`);
        if (!held.includes(hold.engine)) throw new Said("This is no longer waiting: it was decided, or withdrawn.");
        await api
          .send(method, route, method === "PUT" ? { hold: hold.id } : undefined)
          .finally(() => Promise.all([view.reload(), changed()]));
        close();
      };
      const choices = row(action("Let in", decide("PUT"), ""), action("Refuse", decide("DELETE"), "danger"), cancel);
      cancel.autofocus = true;
      return [found.map(side), ADVICE.map((line) => quiet(line)), choices];
    });
  }

  const complete = async (hold) => ({
    ...hold,
    waiting: await names.person(hold.person_id),
    other: await names.person(hold.resembles),
  });
  const columns = {
    Person: (h) => [personLink(h.waiting), small("since ", when(h.held_at))],
    Engine: (h) => theirs(h.engine),
    "Has the face of": (h) => personLink(h.other),
    "": (h) => row(action("Decide", () => review(h))),
  };
  const view = live(
    async () => Promise.all((await api.get("holds", { limit: 50 })).items.map(complete)),
    (all) => all.length > 0 && card("Waiting for your decision", table(columns, all)),
  );
  return view;
}
