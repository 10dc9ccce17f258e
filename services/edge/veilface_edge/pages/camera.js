// The device's camera, and choosing a photo where there is none.

import { button, el } from "./dom.js";
import { Said, hasWords, say } from "./words.js";

export const whyNoCamera = () => (isSecureContext ? null : say("camera.insecure"));
export const orUpload = () => say(isSecureContext ? "camera.orUpload" : "camera.orUploadUnencrypted");

export class Camera {
  video = el("video", { class: "viewfinder", playsinline: true, "aria-label": say("camera.label") });

  // Throws an error that says what to do.
  async start() {
    if (whyNoCamera()) throw new Said(whyNoCamera());
    try {
      const wanted = { video: { facingMode: "user", width: { ideal: 1280 } } };
      Object.assign(this.video, { muted: true, srcObject: await navigator.mediaDevices.getUserMedia(wanted) });
      await this.video.play();
    } catch (error) {
      this.stop();
      throw new Said(say(hasWords(`camera.${error.name}`) ? `camera.${error.name}` : "camera.failed"));
    }
  }

  get isOn() {
    return this.video.srcObject?.active ?? false;
  }

  stop() {
    this.video.srcObject?.getTracks().forEach((track) => track.stop());
  }

  draw(longestSide) {
    const { videoWidth, videoHeight } = this.video;
    const scale = Math.min(1, longestSide / Math.max(videoWidth, videoHeight));
    const canvas = el("canvas", { width: Math.round(videoWidth * scale), height: Math.round(videoHeight * scale) });
    canvas.getContext("2d").drawImage(this.video, 0, 0, canvas.width, canvas.height);
    return canvas;
  }

  photo(longestSide) {
    return new Promise((resolve) => this.draw(longestSide).toBlob(resolve, "image/jpeg", 0.92));
  }
}

export function uploadButton(use) {
  const input = el("input", { type: "file", accept: "image/*,.heic", hidden: true });
  input.addEventListener("change", () => {
    const [file] = input.files;
    input.value = "";
    if (file) use(file);
  });
  return [button(say("camera.upload"), () => input.click()), input];
}
