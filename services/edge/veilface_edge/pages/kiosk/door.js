// What a kiosk shows. Whatever is not a match is never shown as one.

import { path } from "../api.js";
import { Camera, uploadButton } from "../camera.js";
import { button, el, fill, note, quiet, refill, row, show, slot, theirs } from "../dom.js";
import { Said, messageOf, say } from "../words.js";
import { watch } from "./watch.js";

const UPLOAD_SHOWN_MS = 3500;
const SLOW_MS = 3000;
const PATIENCE_MS = 15_000;

export function showDoor(api, engine, onRefused) {
  const camera = new Camera();
  const [view, uploaded] = [slot(), slot()];
  const result = el("div", { class: "result", role: "status", "aria-atomic": "true" });

  function tell(tone, title, detail) {
    const text = [el("h1", {}, title), el("p", {}, detail)];
    if (result.textContent !== text.map((node) => node.textContent).join("")) fill(result, text);
    result.className = `result ${tone}`;
  }

  // The camera and each upload have a sign of their own, and only the one that `holds` the display is heard.
  function signFor(holds) {
    const show = (...what) => holds() && tell(...what);
    // It stands until the server answers, whoever comes and goes.
    let trouble;
    const warn = (...what) => show(...(trouble ??= ["warn", ...what]));
    return {
      get isTaken() {
        return !holds();
      },
      // The server knows one face from another, so it is the server that counts a face's tries.
      identify(image) {
        const slow = setTimeout(() => warn(say("kiosk.slow"), say("kiosk.slowWhy")), SLOW_MS);
        return api
          .send("POST", path`engines/${engine}/identify`, { image, limit_tries: true }, { patienceMs: PATIENCE_MS })
          .finally(() => (clearTimeout(slow), (trouble = undefined)));
      },
      announce({ outcome, person }) {
        const welcome = person?.name ? say("kiosk.welcomeName", { name: theirs(person.name) }) : say("kiosk.welcome");
        if (outcome === "match") show("good", welcome, say("kiosk.recognised"));
        else if (outcome === "ambiguous") show("warn", say("kiosk.unsure"), say("kiosk.unsureWhy"));
        else show("bad", say("kiosk.unknown"), say("kiosk.unknownWhy"));
      },
      complain(refusal) {
        if (["unauthorized", "forbidden"].includes(refusal.code)) (camera.stop(), onRefused(refusal));
        else if (refusal.reason === "too_many_tries") show("bad", say("kiosk.unknown"), say("kiosk.wait"));
        else if (refusal.isAboutPhoto) show("warn", say("kiosk.again"), refusal.message);
        else warn(say("kiosk.outOfService"), say("kiosk.askForHelp"));
      },
      rest() {
        if (!camera.isOn) show("", say("kiosk.ready"), say("kiosk.readyHow"));
        else if (trouble) warn();
        else show("", say("kiosk.look"), say("kiosk.lookHow"));
      },
    };
  }

  let upload;
  const forCamera = signFor(() => !upload);

  // An upload's result stands beside its own picture, and not beside whoever the camera sees.
  async function check(photo) {
    const mine = (upload = {});
    const [sign, src] = [signFor(() => upload === mine), URL.createObjectURL(photo)];
    fill(uploaded, el("img", { class: "viewfinder", alt: say("photo.yours"), src }));
    view.hidden = true;
    tell("", say("kiosk.checking"), say("kiosk.checkingHow"));
    await sign.identify([photo]).then(sign.announce, sign.complain);
    await new Promise((resolve) => setTimeout(resolve, UPLOAD_SHOWN_MS));
    URL.revokeObjectURL(src);
    if (upload !== mine) return;
    [upload, view.hidden] = [undefined, false];
    fill(uploaded);
    forCamera.rest();
  }

  async function start() {
    refill(view, el("p", { class: "empty" }, say("kiosk.allowCamera")));
    try {
      await camera.start();
      refill(view, camera.video);
      camera.video.play().catch(() => {});
      forCamera.rest();
      await watch(camera, forCamera);
      throw new Said(say("kiosk.cameraStopped"));
    } catch (error) {
      camera.stop();
      refill(view, note("warn", messageOf(error)), isSecureContext && row(button(say("kiosk.retryCamera"), start)));
      forCamera.rest();
    }
  }

  const footer = el("div", { class: "row spread" }, quiet(say("kiosk.notStored")), el("div", {}, uploadButton(check)));
  show(el("div", { class: "door" }, view, uploaded, result), footer);
  forCamera.rest();
  start();
}
