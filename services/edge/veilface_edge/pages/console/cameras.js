import { path } from "../api.js";
import { ask, reveal } from "../dialogs.js";
import { badge, button, el, empty, field, loaded, row, theirs, when } from "../dom.js";
import { revokeButton } from "./keys.js";
import { action, choice, code, filled, heading, small, table } from "./parts.js";
import { showLive } from "./streams.js";

export function cameras(api) {
  const list = loaded(async () => {
    const all = await api.all("cameras");
    if (!all.length) return empty("No cameras yet. A camera streams encrypted video to one engine.");
    const engines = new Set(all.filter((camera) => !camera.revoked_at).map((camera) => camera.engine));
    const connected = await Promise.all([...engines].map((engine) => api.all(path`engines/${engine}/cameras`)));
    const isOn = (camera) => connected.flat().some(({ id }) => id === camera.id);
    const columns = {
      Camera: (c) => [c.label && el("strong", {}, theirs(c.label)), small(code(c.id))],
      Engine: (c) => theirs(c.engine),
      Added: (c) => when(c.created_at),
      State: (c) =>
        c.revoked_at ? badge("bad", "Revoked") : isOn(c) ? badge("good", "Streaming") : badge("warn", "Not connected"),
      "": (c) =>
        !c.revoked_at &&
        row(
          isOn(c) && button("Watch", () => showLive(api, c), "small"),
          revokeButton(api, path`cameras/${c.id}`, "camera", list.reload),
        ),
    };
    return table(columns, all);
  });

  async function add() {
    const hosted = (await api.all("engines")).filter((engine) => !engine.link && !engine.verify_only);
    if (!hosted.length) throw new Error("Create an engine first.");
    const fields = [
      choice(
        "Engine",
        "engine",
        hosted.map(({ id }) => id),
      ),
      field("Where it is", { name: "label", maxlength: 256 }),
    ];
    ask("Add a camera", fields, "Add", async (data) => {
      const { key } = await api.send("POST", "cameras", filled(data, "engine", "label"));
      const advice = [
        "It is shown only this once. Save it on the camera, and run ",
        code("veilface camera send --key-file FILE --to HOST"),
      ];
      reveal("The camera's key", advice, key);
      list.reload();
    });
  }

  return [heading("Cameras", button("Refresh", list.reload), action("Add a camera", add, "primary")), list];
}
