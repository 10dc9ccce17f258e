// Watching the camera, and showing each decision for a moment. Whatever is not a match is never shown as one.

import { path } from "../api.js";
import { Camera, adviceFor, uploadButton } from "../camera.js";
import { button, el, fill, note, quiet, row, show, slot, theirs } from "../dom.js";

const SHOWN_MS = 3500;
const BETWEEN_MS = 300;
// An empty scene is sent again only when it changes, or after this long.
const STILL_MS = 3000;
const STIRRED = 16;
// A first glimpse is often blurred, so a refusal is shown only after this many.
const TRIES = 2;
// An attempt is this many frames, which the server fuses into one search. An empty scene is watched with one.
const FRAMES = 3;
const FRAME_MS = 100;
const UNUSABLE = ["no_face", "face_too_small", "poor_quality", "invalid_image", "unsupported_format", "too_large"];

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function showDoor(api, engine, onRefused) {
  const camera = new Camera();
  const view = slot();
  const result = el("div", { class: "result", role: "status", "aria-atomic": "true" });
  let shownUntil = 0;
  let timer;
  // A reply that comes after a later upload is about someone else.
  let uploads = 0;

  function say(tone, title, detail) {
    const isHeld = tone && tone !== "wait";
    if (isHeld || result.textContent !== title + detail) fill(result, el("h1", {}, title), el("p", {}, detail));
    result.className = `result ${tone === "wait" ? "bad" : tone}`;
    clearTimeout(timer);
    shownUntil = isHeld ? performance.now() + SHOWN_MS : 0;
    if (tone) timer = setTimeout(rest, SHOWN_MS);
  }

  function rest() {
    if (camera.isOn) say("", "Look at the camera", "Stand close, and keep still for a moment.");
    else say("", "Ready for a photo", "Upload one to see who it is.");
  }

  function announce({ outcome, person }) {
    if (outcome === "match")
      say("good", person.name ? ["Welcome, ", theirs(person.name)] : "Welcome", "You are recognised.");
    else if (outcome === "ambiguous") say("warn", "Not sure who you are", "Please try again, or ask for help.");
    else say("bad", "Not recognised", "You may not have opted in here. Try again, or ask for help.");
  }

  function complain(refusal) {
    if (["unauthorized", "forbidden"].includes(refusal.code)) return (camera.stop(), onRefused(refusal));
    // Not shown for a set time, so that whoever steps up next is looked at at once.
    if (refusal.reason === "too_many_tries") say("wait", "Not recognised", "Wait half a minute, or ask for help.");
    else if (UNUSABLE.includes(refusal.code)) say("warn", "Please try again", adviceFor(refusal));
    else say("warn", "Out of service", refusal.message);
  }

  // The server knows one face from another, and the page does not, so it is the server that counts a face's tries.
  function identify(photos) {
    const form = new FormData();
    photos.forEach((photo) => form.append("image", photo));
    form.append("limit_tries", "true");
    return api.send("POST", path`engines/${engine}/identify`, form);
  }

  async function frames(count) {
    const taken = [await camera.photo(800)];
    while (taken.length < count) taken.push(await pause(FRAME_MS).then(() => camera.photo(800)));
    return taken.filter(Boolean);
  }

  async function watch() {
    let [misses, emptyScene, emptyAt, hasFace] = [0, null, 0, true];
    while (camera.isOn) {
      const small = camera.draw(32);
      const scene = small.getContext("2d").getImageData(0, 0, small.width, small.height).data;
      const isStill =
        performance.now() - emptyAt < STILL_MS && emptyScene?.every((v, i) => Math.abs(v - scene[i]) < STIRRED);
      if (!isStill && !document.hidden && performance.now() > shownUntil) {
        const turn = uploads;
        try {
          const decision = await identify(await frames(hasFace ? FRAMES : 1));
          hasFace = true;
          misses = decision.outcome === "match" ? 0 : (misses + 1) % TRIES;
          if (!misses && turn === uploads) announce(decision);
        } catch (refusal) {
          [misses, emptyScene, emptyAt, hasFace] = [0, scene, performance.now(), refusal.code !== "no_face"];
          // A face that waits is followed, so that the next is told from it. Frames differ when people change places.
          if (refusal.reason === "too_many_tries" || refusal.code === "different_person") emptyScene = null;
          if (!["no_face", "different_person"].includes(refusal.code) && turn === uploads) complain(refusal);
        }
      }
      await pause(BETWEEN_MS);
    }
  }

  async function start() {
    fill(view, el("p", { class: "empty" }, "Allow the camera when the browser asks."));
    try {
      await camera.start();
      fill(view, camera.video);
      camera.video.play();
      rest();
      await watch();
      throw new Error("The camera has stopped. Check its cable, or upload a photo.");
    } catch (error) {
      fill(view, note("warn", error.message), isSecureContext && row(button("Try the camera again", start)));
      if (!shownUntil) rest();
    }
  }

  const upload = uploadButton((photo) => {
    const turn = ++uploads;
    const ifLatest = (tell) => (reply) => turn === uploads && tell(reply);
    say("", "Checking…", "One moment.");
    shownUntil = Infinity;
    identify([photo]).then(ifLatest(announce), ifLatest(complain));
  });
  const footer = el(
    "div",
    { class: "row spread" },
    quiet("Pictures from this kiosk are not stored."),
    el("div", {}, upload),
  );
  show(el("div", { class: "door" }, view, result), footer);
  rest();
  start();
}
