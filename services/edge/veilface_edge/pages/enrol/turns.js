// Registering by a challenge, which takes the camera: a file cannot turn its head.

import { Camera, whyNoCamera } from "../camera.js";
import { Guide, faceTheCamera, lead } from "../challenge.js";
import { attempt, button, el, fill, note, quiet, slot } from "../dom.js";
import { Said, say } from "../words.js";

// `draw` gives a challenge, and `send` gets its answer. Either may have moved on to another screen.
export function turnTaker(draw, send) {
  const [camera, guide] = [new Camera(), new Guide()];
  const [picture, messages] = [slot(), slot(whyNoCamera() && note("warn", whyNoCamera()))];
  const stage = el("div", { class: "stage" }, guide.node, picture);
  const control = button(say("photo.useCamera"), () => attempt(control, messages, next), "primary");
  const show = (prompt) => guide.show(prompt);
  // An answer whose reply was lost is sent again as it was.
  let answer;

  async function perform() {
    const taking = faceTheCamera(camera, show, 1280);
    stage.scrollIntoView();
    const image = await taking;
    if (!camera.isOn || !image) throw new Said(say("camera.failed"));
    const challenge = await draw();
    return challenge && { image, ...(await lead(camera, show, challenge, image)) };
  }

  async function submit() {
    try {
      answer ??= await perform();
      show({ title: say("kiosk.checking") });
      if (answer) await send(answer);
      camera.stop();
    } catch (refusal) {
      if (!refusal.mayPass || refusal.reason === "challenges_locked") answer = undefined;
      throw refusal.code === "not_live" ? new Said(say("challenge.failedWhy")) : refusal;
    } finally {
      guide.clear();
    }
  }

  async function next() {
    try {
      if (answer || camera.isOn) return await submit();
      await camera.start();
      fill(picture, camera.video);
    } finally {
      fill(control, say(answer ? "tryAgain" : camera.isOn ? "challenge.start" : "photo.useCamera"));
    }
  }

  const choices = el("div", { class: "row choices" }, !whyNoCamera() && control);
  return slot(el("p", {}, say("challenge.how")), stage, messages, choices, quiet(say("register.otherWay")));
}
