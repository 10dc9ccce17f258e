// Watching the camera. A decision belongs to one face: it is told only if that face is still there, and ends when it goes.

import { pause } from "../challenge.js";
import { Challenger, needsChallenge } from "./challenger.js";
import { Trail, glimpse, hasStirred, isLit } from "./scene.js";

const GLIMPSE_MS = 100;
// A camera starts black, and the server takes the first frame on trust as the kiosk's scene.
const WARM_UP_GLIMPSES = 5;
// A face is asked about again after this long, and so is a still, empty scene.
const AGAIN_MS = 3500;
// A welcome is checked sooner if anything moves, in case one face has passed for another.
const RECHECK_MS = 1200;
// Someone who is denied may stay while their access is renewed.
const DENIED_MS = 10_000;
const BETWEEN_MS = 300;
// After a challenge the server says only that some face is there, so pixels alone are trusted for no longer than this.
const PROVEN_MS = 60_000;
// Time to read why a challenge failed.
const AFTER_FAILURE_MS = 5000;
// A first glimpse is often blurred, so a refusal is shown only after this many.
const TRIES = 2;
// An attempt is this many frames, which the server fuses into one search. An empty scene is watched with one.
const FRAMES = 3;
const PHOTO_SIDE = 800;

const mustWait = (refusal) => refusal.reason === "too_many_tries";
const isKnown = ({ outcome }) => ["match", "denied"].includes(outcome);

// How long the face is left alone while it is followed. At a door, to ask again would be to open it again.
function quietAfter({ outcome, door }) {
  if (outcome === "denied") return DENIED_MS;
  return outcome === "match" && door ? Infinity : 0;
}

// `sign` is door.js's: it asks the server and shows what it is told. It `isTaken` while it is about an upload.
export async function watch(camera, sign) {
  const challenger = new Challenger(camera, sign);
  // The face whose decision is shown, and the glimpses since the attempt that is under way began.
  let trail, since;
  // The trail of the last face to pass a challenge, and when that stops counting.
  let proven;
  let last = { at: -Infinity };
  let misses = 0;

  const isProven = () => Boolean(trail) && trail === proven?.trail && performance.now() < proven.until;

  function isDue(scene) {
    const waited = performance.now() - last.at;
    if (trail && last.quietMs && !trail.hasStrayed) return waited > last.quietMs;
    if (waited > AGAIN_MS) return true;
    if (trail && last.isSettled) return last.isMatch && waited > RECHECK_MS && hasStirred(last.scene, scene);
    return waited > BETWEEN_MS && (!last.isSettled || hasStirred(last.scene, scene));
  }

  // The decision's face, if it has stayed since `scene`.
  function followed(decision, scene) {
    const side = Math.min(PHOTO_SIDE, Math.max(camera.video.videoWidth, camera.video.videoHeight));
    const face = new Trail(scene, decision.face.box, side);
    return camera.isOn && [...since, glimpse(camera)].every((each) => face.follow(each)) ? face : undefined;
  }

  function decided(decision, scene) {
    const [face, isMatch] = [followed(decision, scene), decision.outcome === "match"];
    misses = isKnown(decision) || !face ? 0 : misses + 1;
    trail = isKnown(decision) || misses >= TRIES ? face : undefined;
    if (isMatch) challenger.reset();
    if (trail) sign.announce(decision);
    else sign.rest();
    return { isMatch, isSettled: Boolean(trail), quietMs: quietAfter(decision) };
  }

  function refused(refusal, wasFollowed) {
    const hasLeft = mustWait(refusal) && wasFollowed && !trail;
    if (!mustWait(refusal)) [trail, misses] = [undefined, 0];
    if (["no_face", "face_too_small"].includes(refusal.code)) challenger.reset();
    // Frames differ when people change places.
    if (hasLeft || ["no_face", "different_person"].includes(refusal.code)) sign.rest();
    else sign.complain(refusal);
    // A face that has to wait is followed, so that the server can tell the next from it.
    const isSettled = !mustWait(refusal) && refusal.code !== "different_person";
    return { isSettled, isEmpty: refusal.code === "no_face" };
  }

  async function challenge(photos) {
    let scene;
    const onFront = () => ([scene, since] = [glimpse(camera), []]);
    try {
      const decision = await challenger.put(photos, PHOTO_SIDE, onFront);
      if (decision.outcome === "not_live") sign.failChallenge();
      else if ((trail = scene && followed(decision, scene))) sign.announce(decision);
      else sign.rest();
      const isMatch = decision.outcome === "match";
      if (isMatch) challenger.reset();
      if (isKnown(decision)) {
        proven = { trail, until: performance.now() + PROVEN_MS };
        return { isMatch, isSettled: Boolean(trail), quietMs: quietAfter(decision) };
      }
    } catch (refusal) {
      if (refusal.code === "no_face") return refused(refusal);
      sign.complain(refusal);
    }
    await pause(AFTER_FAILURE_MS);
    if (!camera.isOn) sign.rest();
    return { isSettled: false };
  }

  async function attempt(scene, hasHadNotice = false) {
    const wasFollowed = Boolean(trail);
    const taken = [await camera.photo(PHOTO_SIDE)];
    while (taken.length < (last.isEmpty ? 1 : FRAMES))
      taken.push(await pause(GLIMPSE_MS).then(() => camera.photo(PHOTO_SIDE)));
    const photos = taken.filter(Boolean);
    try {
      return decided(await sign.identify(photos, { isTry: !isProven() }), scene);
    } catch (refusal) {
      if (needsChallenge(refusal) && isProven()) return { ...last, isSettled: true };
      if (needsChallenge(refusal)) [trail, misses] = [undefined, 0];
      // To be told to wait is also to hear that a face is still there.
      if (!needsChallenge(refusal) && !mustWait(refusal)) return refused(refusal, wasFollowed);
      if (!trail && challenger.declines()) return { isSettled: true };
      if (hasHadNotice) return challenge(photos);
      if (mustWait(refusal)) return refused(refusal, wasFollowed);
      await challenger.giveNotice();
      since = [];
      return camera.isOn ? attempt(glimpse(camera), true) : {};
    }
  }

  for (let lit = 0; camera.isOn && lit < WARM_UP_GLIMPSES; await pause(GLIMPSE_MS))
    lit = isLit(glimpse(camera)) ? lit + 1 : 0;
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
