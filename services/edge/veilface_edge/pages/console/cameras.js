import { path } from "../api.js";
import { ask, reveal } from "../dialogs.js";
import { badge, button, el, empty, field, quiet, row, theirs, when } from "../dom.js";
import { live } from "../live.js";
import { Said } from "../words.js";
import { revokeButton } from "./keys.js";
import { tag } from "./names.js";
import { action, choice, code, command, filled, heading, small, table } from "./parts.js";
import { showLive } from "./streams.js";

const takesCameras = (engine) => !engine.link && !engine.verify_only && engine.liveness !== "challenge";

// With a `door`, it opens that door.
export async function addCamera(api, { door, added }) {
  const [engines, { camera_port }] = await Promise.all([api.all("engines"), api.readiness()]);
  const hosted = engines.filter(takesCameras).map(({ id }) => id);
  if (door && !hosted.includes(door.engine))
    throw new Said("Its engine demands a challenge or only verifies, so it takes no camera.");
  if (!hosted.length) throw new Said("Create an engine first. One that demands a challenge takes no camera.");
  const advice = [
    "It is shown only this once. Save it on the camera, and run ",
    command(`veilface camera send --key-file FILE --to ${location.hostname}:${camera_port ?? "PORT"}`),
    camera_port
      ? "That sends the first webcam: add an rtsp:// address for another camera. If Compose publishes the port under another number, give that."
      : "No camera can connect yet: start Veilface with a camera port, as docs/cameras.md says.",
  ];
  const fields = [
    door
      ? quiet("It opens ", theirs(door.id), ".")
      : [choice("Engine", "engine", hosted), quiet("One that opens a door is added under Doors.")],
    field("Where it is", { name: "label", maxlength: 256 }),
  ];
  ask("Add a camera", fields, "Add", async (data) => {
    const place = door ? { door: door.id } : filled(data, "engine");
    const { key } = await api.create("cameras", { ...place, ...filled(data, "label") }).finally(added);
    return () => reveal("The camera's key", advice, key);
  });
}

export function cameras(api) {
  async function load() {
    const all = await api.all("cameras");
    const engines = new Set(all.filter((camera) => !camera.revoked_at).map((camera) => camera.engine));
    const connected = await Promise.all([...engines].map((engine) => api.all(path`engines/${engine}/cameras`)));
    return all.map((camera) => ({ ...camera, isOn: connected.flat().some(({ id }) => id === camera.id) }));
  }

  const columns = {
    Camera: (c) => [c.label && el("strong", {}, theirs(c.label)), small(code(c.id))],
    Engine: (c) => [theirs(c.engine), c.door && small("door ", theirs(c.door))],
    Added: (c) => when(c.created_at),
    State: (c) =>
      c.revoked_at ? badge("bad", "Revoked") : c.isOn ? badge("good", "Streaming") : badge("warn", "Not connected"),
    "": (c) =>
      !c.revoked_at &&
      row(
        c.isOn && button("Watch", () => showLive(api, c), "small"),
        revokeButton(api, path`cameras/${c.id}`, `${c.label ?? "Camera"} (${tag(c.id)})`, list),
      ),
  };
  const none = "No cameras yet. A camera streams encrypted video to one engine.";
  const list = live(load, (all) => (all.length ? table(columns, all) : empty(none)));

  return [
    heading(
      "Cameras",
      action("Add a camera", () => addCamera(api, { added: list.reload }), "primary"),
    ),
    list,
  ];
}
