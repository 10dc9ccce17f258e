// Leading a person through a challenge's turns of the head.

import { el, fill, quiet } from "./dom.js";
import { say } from "./words.js";

// Only the server can tell when a head has turned, so frames are taken by the clock: after time to hear and to react.
const REACT_MS = 1800;
const FRAMES = 3;
const APART_MS = 250;
// A return to the front, between two turns, is not photographed.
const RETURN_MS = 1200;
const STEP_SIDE = 640;

const TURNS = { left: ["challenge.left", "challenge.leftAgain"], right: ["challenge.right", "challenge.rightAgain"] };

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// It stays in the page while it is idle, since a screen reader may not speak a live region that has just been added.
export class Guide {
  #arrow = el("div", { class: "arrow" });
  #spoken = el("div", { "aria-live": "assertive", "aria-atomic": "true" });
  #rest = el("div", { class: "stack" });
  node = el("div", { class: "guide idle" }, this.#arrow, this.#spoken, this.#rest);

  // `way` is the person's own left or right. The preview is a mirror, so it is also that side of the screen.
  show({ title, detail, way = "", done = 0, total }) {
    this.node.classList.remove("idle");
    this.#arrow.dataset.way = way;
    fill(this.#spoken, el("h2", {}, title), detail && el("p", {}, detail));
    const progress = total && el("progress", { max: total, value: done, "aria-label": say("challenge.progress") });
    fill(this.#rest, progress, quiet(say("challenge.cannot")));
  }

  clear() {
    this.node.classList.add("idle");
    fill(this.#spoken);
    fill(this.#rest);
  }
}

// Gives a photo from the front.
export async function faceTheCamera(camera, show, longestSide, progress) {
  show({ title: say("challenge.front"), detail: say("challenge.still"), ...progress });
  await pause(REACT_MS);
  return camera.photo(longestSide);
}

// Gives the fields that answer the challenge, all but `image`. If the camera stops, `spare` stands for the rest.
export async function lead(camera, show, { id, steps }, spare) {
  const [answer, total] = [{ challenge: id }, steps.length];
  for (const [done, way] of steps.entries()) {
    const frames = [];
    if (camera.isOn && done) {
      show({ title: say("challenge.front"), done, total });
      await pause(RETURN_MS);
    }
    if (camera.isOn) {
      const title = say(TURNS[way][Number(way === steps[done - 1])]);
      show({ title, detail: say("challenge.step", { number: done + 1, total }), way, done, total });
      for (let count = 0; count < FRAMES; count++)
        frames.push(await pause(count ? APART_MS : REACT_MS).then(() => camera.photo(STEP_SIDE)));
    }
    answer[`step_${done + 1}`] = frames.some(Boolean) ? frames.filter(Boolean) : [spare];
  }
  return answer;
}
