// Watching the camera. A decision belongs to one face: it is told only if that face is still there, and ends when it goes.

import { Trail, glimpse, hasStirred } from "./scene.js";

const GLIMPSE_MS = 100;
// A face is asked about again after this long, and so is a still, empty scene.
const AGAIN_MS = 3500;
// A welcome is checked sooner if anything moves, in case one face has passed for another.
const RECHECK_MS = 1200;
const BETWEEN_MS = 300;
// A first glimpse is often blurred, so a refusal is shown only after this many.
const TRIES = 2;
// An attempt is this many frames, which the server fuses into one search. An empty scene is watched with one.
const FRAMES = 3;
const PHOTO_SIDE = 800;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// `sign` has `identify`, `announce`, `complain` and `rest`, and `isTaken` while it is about an upload.
export async function watch(camera, sign) {
  // The face whose decision is shown, and the glimpses since the attempt that is under way began.
  let trail, since;
  let last = { at: -Infinity };
  let misses = 0;

  function isDue(scene) {
    const waited = performance.now() - last.at;
    if (waited > AGAIN_MS) return true;
    if (trail && last.isSettled) return last.isMatch && waited > RECHECK_MS && hasStirred(last.scene, scene);
    return waited > BETWEEN_MS && (!last.isSettled || hasStirred(last.scene, scene));
  }

  async function attempt(scene) {
    const wasFollowed = Boolean(trail);
    const photos = [await camera.photo(PHOTO_SIDE)];
    while (photos.length < (last.isEmpty ? 1 : FRAMES))
      photos.push(await pause(GLIMPSE_MS).then(() => camera.photo(PHOTO_SIDE)));
    try {
      const decision = await sign.identify(photos.filter(Boolean));
      const side = Math.min(PHOTO_SIDE, Math.max(camera.video.videoWidth, camera.video.videoHeight));
      const face = new Trail(scene, decision.face.box, side);
      const isThere = camera.isOn && [...since, glimpse(camera)].every((each) => face.follow(each));
      const isMatch = decision.outcome === "match";
      misses = isMatch || !isThere ? 0 : misses + 1;
      trail = isThere && (isMatch || misses >= TRIES) ? face : undefined;
      if (trail) sign.announce(decision);
      else sign.rest();
      return { isMatch, isSettled: Boolean(trail) };
    } catch (refusal) {
      const mustWait = refusal.reason === "too_many_tries";
      const hasLeft = mustWait && wasFollowed && !trail;
      if (!mustWait) [trail, misses] = [undefined, 0];
      // Frames differ when people change places.
      if (hasLeft || ["no_face", "different_person"].includes(refusal.code)) sign.rest();
      else sign.complain(refusal);
      // A face that has to wait is followed, so that the server can tell the next from it.
      const isSettled = !mustWait && refusal.code !== "different_person";
      return { isSettled, isEmpty: refusal.code === "no_face" };
    }
  }

  while (camera.isOn) {
    const scene = glimpse(camera);
    since?.push(scene);
    if (trail && (document.hidden || !trail.follow(scene))) {
      [trail, misses] = [undefined, 0];
      sign.rest();
    }
    if (!since && !document.hidden && !sign.isTaken && isDue(scene)) {
      since = [];
      attempt(scene).then((outcome) => ([last, since] = [{ ...outcome, scene, at: performance.now() }]));
    }
    await pause(GLIMPSE_MS);
  }
  sign.rest();
}
