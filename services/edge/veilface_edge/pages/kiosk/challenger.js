// When a kiosk puts a challenge. Failures lock out everyone who shares its key, so it draws as few as it can.

import { faceTheCamera, lead, pause } from "../challenge.js";
import { say } from "../words.js";

// Time to read what is coming. Someone who was only passing has gone by then.
const NOTICE_MS = 4000;
// With no welcome, and no empty frame between.
const MOST_IN_A_ROW = 2;
const LOCKED_MS = 15_000;

export const needsChallenge = (refusal) => refusal.reason === "challenge_required";

export class Challenger {
  #camera;
  #sign;
  #inARow = 0;
  #lock;

  constructor(camera, sign) {
    [this.#camera, this.#sign] = [camera, sign];
  }

  // When someone has been welcomed, or no one is there.
  reset() {
    this.#inARow = 0;
  }

  // Shows why no challenge can be put now, if that is so.
  declines() {
    if (performance.now() < this.#lock?.until) this.#sign.complain(this.#lock.refusal);
    else if (this.#inARow >= MOST_IN_A_ROW) this.#sign.sendAway();
    else return false;
    return true;
  }

  async giveNotice() {
    this.#sign.prompt({ title: say("challenge.ready"), detail: say("challenge.how") });
    await pause(NOTICE_MS);
  }

  // Gives the decision. Its front frame is taken last, at `onFront`, so that the face can be followed from there.
  // `earlier` are frames in which the server has just found the face.
  async put(earlier, longestSide, onFront) {
    const [camera, sign] = [this.#camera, this.#sign];
    const challenge = await sign.drawChallenge().catch((refusal) => {
      if (refusal.reason === "challenges_locked") this.#lock = { refusal, until: performance.now() + LOCKED_MS };
      throw refusal;
    });
    this.#inARow++;
    const answer = await lead(camera, sign.prompt, challenge, earlier[0]);
    const progress = { done: challenge.steps.length, total: challenge.steps.length };
    const front = camera.isOn && (await faceTheCamera(camera, sign.prompt, longestSide, progress));
    if (front) onFront();
    return sign.answer({ ...answer, image: front || earlier }).catch(async (refusal) => {
      // With no usable face in that frame, the challenge would be left open and nothing audited.
      if (front && refusal.isAboutPhoto) await sign.answer({ ...answer, image: earlier });
      throw refusal;
    });
  }
}
