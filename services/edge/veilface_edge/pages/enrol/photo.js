// Taking or choosing one photo, and sending it.

import { Camera, adviceFor, uploadButton, whyNoCamera } from "../camera.js";
import { attempt, button, el, fill, note, slot } from "../dom.js";

const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// `send` gets the photo, and an id that is the same when only the connection failed, so that nothing is stored twice.
export function photoTaker(label, send) {
  const camera = new Camera();
  const [picture, messages] = [slot(), slot(whyNoCamera() && note("warn", whyNoCamera()))];
  const choices = el("div", { class: "row choices" });
  const node = slot(picture, messages, choices);
  node.stop = () => camera.stop();

  function offer(...controls) {
    const hadFocus = choices.contains(document.activeElement);
    fill(choices, controls);
    if (hadFocus) choices.querySelector("button").focus();
  }

  function begin() {
    const start = button("Use the camera", () => attempt(start, messages, aim), "primary");
    offer(!whyNoCamera() && start, uploadButton(review));
  }

  async function aim() {
    await camera.start();
    if (!node.isConnected) return camera.stop();
    fill(picture, camera.video);
    offer(
      button("Take the photo", async () => review(await camera.photo(1280)), "primary"),
      uploadButton(review),
    );
  }

  function review(photo) {
    camera.stop();
    const [id, url] = [newId(), URL.createObjectURL(photo)];
    const preview = el("img", { class: "viewfinder", alt: "Your photo", src: url });
    preview.onload = () => URL.revokeObjectURL(url);
    // Few browsers can show HEIC, which Veilface reads.
    preview.onerror = () => preview.replaceWith(el("p", { class: "empty" }, "This browser cannot show that file."));
    fill(picture, preview);
    fill(messages);
    const submit = async () => {
      try {
        await send(photo, id);
      } catch (refusal) {
        if (!["unavailable", "rate_limited", "internal"].includes(refusal.code)) begin();
        throw new Error(adviceFor(refusal));
      }
    };
    const use = button(label, () => attempt(use, messages, submit), "primary");
    offer(
      use,
      button("Choose another", () => (fill(picture), fill(messages), begin())),
    );
  }

  begin();
  return node;
}
