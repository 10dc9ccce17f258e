// Taking or choosing one photo, and sending it.

import { Camera, orUpload, uploadButton, whyNoCamera } from "../camera.js";
import { attempt, button, el, fill, note, slot } from "../dom.js";
import { Said, say } from "../words.js";

export function photoTaker(label, send) {
  const camera = new Camera();
  const [picture, messages] = [slot(), slot(whyNoCamera() && note("warn", whyNoCamera(), " ", orUpload()))];
  const choices = el("div", { class: "row choices" });
  const node = slot(picture, messages, choices);
  node.stop = () => camera.stop();

  function offer(...controls) {
    const hadFocus = choices.contains(document.activeElement);
    fill(choices, controls);
    if (hadFocus) choices.querySelector("button").focus();
  }

  function begin() {
    // The button is not marked busy, which would hold a dialog open for as long as the browser asks for the camera.
    const asking = {};
    const start = button(say("photo.useCamera"), () => attempt(asking, messages, () => aim(start)), "primary");
    offer(!whyNoCamera() && start, uploadButton(review));
  }

  async function aim(start) {
    await camera.start().catch((error) => Promise.reject(new Said(`${error.message} ${orUpload()}`)));
    if (!start.isConnected) return camera.stop();
    fill(picture, camera.video);
    offer(
      button(say("photo.take"), async () => review(await camera.photo(1280)), "primary"),
      uploadButton(review),
    );
  }

  function review(photo) {
    camera.stop();
    const url = URL.createObjectURL(photo);
    const preview = el("img", { class: "viewfinder", alt: say("photo.yours"), src: url });
    preview.onload = () => URL.revokeObjectURL(url);
    // Few browsers can show HEIC, which Veilface reads.
    preview.onerror = () => preview.replaceWith(el("p", { class: "empty" }, say("photo.cannotShow")));
    fill(picture, preview);
    fill(messages);
    const submit = async () => {
      try {
        await send(photo);
      } catch (refusal) {
        if (!refusal.mayPass) begin();
        throw refusal;
      }
    };
    const use = button(label, () => attempt(use, messages, submit), "primary");
    // Not while this one is on its way, which would look as if it had been taken back.
    const another = () => use.ariaBusy || (fill(picture), fill(messages), begin());
    offer(use, button(say("photo.another"), another));
  }

  begin();
  return node;
}
