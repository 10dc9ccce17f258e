import { path } from "../api.js";
import { ask, confirmLoss, reveal, tell } from "../dialogs.js";
import { badge, button, el, note, row, theirs, timeZone } from "../dom.js";
import { Said } from "../words.js";
import { addCamera } from "./cameras.js";
import { actionsEditor, describeActions } from "./door-actions.js";
import { describeRules, rulesEditor } from "./door-rules.js";
import { textEditor } from "./editors.js";
import { shareKiosk } from "./links.js";
import { action, changes, choice, heading, isEmpty, listing, requireId, small, tick } from "./parts.js";

function settingsEditor({ label, timezone, rules = [], actions }, topic) {
  const zones = el(
    "datalist",
    { id: "zones" },
    Intl.supportedValuesOf("timeZone").map((value) => el("option", { value })),
  );
  const editors = {
    label: textEditor("Label (optional)", label, { maxlength: 256, autocapitalize: null }),
    timezone: textEditor("Time zone", timezone, { list: zones.id, placeholder: timeZone, maxlength: 256 }),
    rules: rulesEditor(rules),
    actions: actionsEditor(actions ?? [], topic),
  };
  return {
    node: [Object.values(editors).map(({ node }) => node), zones],
    read: () => Object.fromEntries(Object.entries(editors).map(([name, editor]) => [name, editor.read()])),
  };
}

// The one place where a manager may publish on the site's broker.
const topicOf = (engine, door) => `veilface/${engine}/${door || "door"}`;

function showOutcome({ id, secret, warnings }) {
  const notes = warnings.map((warning) => note("warn", warning));
  const advice = "It signs the door's HTTP requests, for a relay that checks them. It is shown only this once.";
  if (secret) reveal(`The secret of door ${id}`, advice, secret, notes);
  else if (notes.length) tell(`Door ${id} is saved`, notes);
}

export function doors(api) {
  async function create() {
    const hosted = await api.hostedIds();
    if (!hosted.length) throw new Said("Create an engine first. A door lets in the people of one engine.");
    const id = textEditor("Id, such as front", null, { required: true, maxlength: 64 });
    const engine = choice("Engine", "engine", hosted);
    const settings = settingsEditor({ timezone: timeZone }, () => topicOf(engine.lastChild.value, id.read()));
    ask("New door", [id.node, engine, settings.node], "Create", async (data) => {
      const request = { id: requireId(id.read() ?? ""), engine: data.get("engine"), ...settings.read() };
      const made = await api.create("doors", request).finally(list.reload);
      return () => showOutcome(made);
    });
  }

  function change(door) {
    const settings = settingsEditor(door, () => topicOf(door.engine, door.id));
    const before = settings.read();
    ask(`Door ${door.id}`, [settings.node, tick("Make a new secret", "new_secret")], "Save", async (data) => {
      const request = { ...changes(before, settings.read()), ...(data.has("new_secret") && { new_secret: true }) };
      if (isEmpty(request)) return;
      const saved = await api.send("PATCH", path`doors/${door.id}`, request).finally(list.reload);
      return () => showOutcome(saved);
    });
  }

  function open({ id }) {
    const effect = el("p", {}, "This really opens ", theirs(id), ", for whoever is there. It goes in the audit log.");
    ask("Open the door now?", effect, "Open it", async () => {
      const { opened, errors } = await api.send("POST", path`doors/${id}/open`).finally(list.reload);
      if (!opened) throw new Said(`An order was not delivered. ${errors.join(" ")}`);
      return () => tell(`Door ${id}`, note("good", "Every order to open it was delivered."));
    });
  }

  function remove({ id }) {
    const consequence = [theirs(id), " goes, with its rules and actions. Its kiosks and cameras stop working."];
    confirmLoss("Delete this door?", consequence, "Delete", () =>
      api.send("DELETE", path`doors/${id}`).finally(list.reload),
    );
  }

  const managing = (d) => [
    button("Change", () => change(d), "small"),
    d.actions?.length > 0 && button("Try it", () => open(d), "small"),
    button("Kiosk", () => shareKiosk(api, d.engine, d.id), "small"),
    action("Camera", () => addCamera(api, { door: d })),
    button("Delete", () => remove(d), "small danger"),
  ];
  const columns = {
    Door: (d) => [el("strong", {}, theirs(d.id)), d.label && small(theirs(d.label))],
    Engine: (d) => theirs(d.engine),
    "Lets in": (d) => [describeRules(d), d.timezone && small(d.timezone)],
    ...(api.may("manage") && { "Opens by": describeActions }),
    State: (d) => [
      d.warnings.length ? badge("warn", "Warning") : badge("good", "Ready"),
      d.warnings.map((warning) => small(warning)),
    ],
    "": (d) =>
      row(el("a", { class: "button small", href: `#visits?door=${d.id}` }, "Visits"), api.may("manage") && managing(d)),
  };
  const list = listing(
    api,
    "doors",
    columns,
    "No doors yet. A door lets an engine's people in by rules, and opens a lock.",
  );
  return [heading("Doors", api.may("manage") && action("New door", create, "primary")), list];
}
