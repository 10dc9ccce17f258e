// The device's camera, and choosing a photo where there is none.

import { button, el } from "./dom.js";

const TROUBLES = {
  NotAllowedError: "The camera is blocked for this page. Allow it in the browser's site settings, or upload a photo.",
  NotFoundError: "No camera was found on this device. You can upload a photo.",
  NotReadableError: "The camera is in use by another app or tab. Close that, or upload a photo.",
};
const INSECURE =
  "A browser lends its camera only to a page served over HTTPS, and this one is not. You can upload a photo.";

export const whyNoCamera = () => (isSecureContext ? null : `${INSECURE} It will cross the network unencrypted.`);

export class Camera {
  video = el("video", { class: "viewfinder", playsinline: true, "aria-label": "What the camera sees" });

  // Throws an error that says what to do.
  async start() {
    if (whyNoCamera()) throw new Error(whyNoCamera());
    try {
      const wanted = { video: { facingMode: "user", width: { ideal: 1280 } } };
      Object.assign(this.video, { muted: true, srcObject: await navigator.mediaDevices.getUserMedia(wanted) });
      await this.video.play();
    } catch (error) {
      this.stop();
      throw new Error(TROUBLES[error.name] ?? "The camera could not be started. You can upload a photo.");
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
  return [button("Upload a photo", () => input.click()), input];
}

const ADVICE = {
  no_face: "We could not find a face. Face the camera in good light, with your whole head in view.",
  invalid_image: "That file is not a photo that we can read. Choose another.",
  same_photo: "You have added this photo already. Take a new one.",
  different_person: "This does not look like the person in your other photos. Try one that is clearer.",
};

// The API's other refusals of a photo are in plain words already.
export const adviceFor = (refusal) => ADVICE[refusal.code] ?? refusal.message;
