// What a kiosk shows. Whatever is not a match is never shown as one.

import { path } from "../api.js";
import { Camera, orUpload, uploadButton } from "../camera.js";
import { Guide, pause } from "../challenge.js";
import { button, el, fill, note, quiet, refill, row, show, slot, theirs } from "../dom.js";
import { Said, hasWords, messageOf, say } from "../words.js";
import { watch } from "./watch.js";

const UPLOAD_SHOWN_MS = 3500;
const SLOW_MS = 3000;
const PATIENCE_MS = 15_000;
// An answer to a challenge has four times the frames.
const ANSWER_SLOW_MS = 10_000;
const ANSWER_PATIENCE_MS = 30_000;
const POLICY_MS = 5000;

// With a `door`, each match is also an order to open it.
export function showDoor(api, { id: engine, liveness }, door, onRefused) {
  const identify = door ? path`doors/${door}/identify` : path`engines/${engine}/identify`;
  const [camera, guide] = [new Camera(), new Guide()];
  const [view, uploaded, uploading, otherWay] = [slot(), slot(), el("div"), el("span")];
  // An uploaded file is a photo opening the door.
  let takesUploads;
  const cannot = say("challenge.cannot");
  const result = el("div", { class: "result", role: "status", "aria-atomic": "true" });

  function tell(tone, title, detail) {
    guide.clear();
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

    function post(route, fields, slowMs = SLOW_MS, patienceMs = PATIENCE_MS) {
      const slow = setTimeout(() => warn(say("kiosk.slow"), say("kiosk.slowWhy")), slowMs);
      return api.send("POST", route, fields, { patienceMs }).finally(() => (clearTimeout(slow), (trouble = undefined)));
    }

    return {
      get isTaken() {
        return !holds();
      },
      // The server knows one face from another, so it is the server that counts a face's tries.
      identify: (image, { isTry }) => post(identify, { image, limit_tries: isTry, fixed_camera: true }),
      identifyFile: (image) => post(identify, { image, limit_tries: true }),
      drawChallenge: () => post(path`engines/${engine}/challenges`),
      answer: (fields) =>
        post(identify, { ...fields, limit_tries: true, fixed_camera: true }, ANSWER_SLOW_MS, ANSWER_PATIENCE_MS),
      prompt(prompt) {
        if (!holds()) return;
        fill(result).className = "result";
        guide.show(prompt);
      },
      failChallenge: () => show("bad", say("challenge.failed"), [say("challenge.failedWhy"), " ", cannot]),
      sendAway: () => show("bad", say("kiosk.notLetIn"), [say("kiosk.stepAway"), " ", cannot]),
      announce({ outcome, person, reason, opened }) {
        const welcome = person?.name ? say("kiosk.welcomeName", { name: theirs(person.name) }) : say("kiosk.welcome");
        const why = hasWords(`kiosk.denied.${reason}`) ? `kiosk.denied.${reason}` : "kiosk.denied.other";
        if (opened === false) show("warn", say("kiosk.notOpened"), say("kiosk.notOpenedWhy"));
        else if (outcome === "match") show("good", welcome, say(opened ? "kiosk.opened" : "kiosk.recognised"));
        else if (outcome === "denied") show("bad", say("kiosk.denied"), say(why));
        else if (outcome === "ambiguous") show("warn", say("kiosk.unsure"), say("kiosk.unsureWhy"));
        else if (outcome === "not_live") show("bad", say("kiosk.notLive"), say("kiosk.notLiveWhy"));
        else show("bad", say("kiosk.unknown"), say("kiosk.unknownWhy"));
      },
      complain(refusal) {
        if (["unauthorized", "forbidden"].includes(refusal.code)) (camera.stop(), onRefused(refusal));
        else if (refusal.reason === "too_many_tries") show("bad", say("kiosk.unknown"), say("kiosk.wait"));
        else if (refusal.reason === "too_close") show("warn", say("kiosk.stepBack"), refusal.message);
        else if (refusal.reason === "challenges_locked") show("bad", say("kiosk.locked"), refusal.message);
        else if (refusal.reason === "no_liveness_model") warn(say("kiosk.outOfService"), refusal.message);
        else if (refusal.isAboutPhoto || refusal.reason === "challenge_ended")
          show("warn", say("kiosk.again"), refusal.message);
        else warn(say("kiosk.outOfService"), say("kiosk.askForHelp"));
      },
      rest() {
        if (!camera.isOn && takesUploads) show("", say("kiosk.ready"), say("kiosk.readyHow"));
        else if (!camera.isOn) show("", say("kiosk.needsCamera"), say("kiosk.needsCameraWhy"));
        else if (trouble) warn();
        else show("", say("kiosk.look"), say("kiosk.lookHow"));
      },
    };
  }

  let upload;
  const forCamera = signFor(() => !upload);

  function adopt(policy) {
    if (takesUploads === (takesUploads = policy.liveness === "off")) return;
    refill(uploading, takesUploads && uploadButton(check));
    fill(otherWay, " ", takesUploads ? orUpload() : say("kiosk.noUploads"));
    if (!camera.isOn) forCamera.rest();
  }

  const readPolicy = () => api.send("GET", path`engines/${engine}`, undefined, { patienceMs: PATIENCE_MS }).then(adopt);

  // With no camera nothing else asks the server, and an operator may have allowed uploads meanwhile.
  async function followPolicy() {
    for (await pause(POLICY_MS); result.isConnected; await pause(POLICY_MS))
      if (!camera.isOn) await readPolicy().catch(() => {});
  }

  // An upload's result stands beside its own picture, and not beside whoever the camera sees.
  async function check(photo) {
    const mine = (upload = {});
    const [sign, src] = [signFor(() => upload === mine), URL.createObjectURL(photo)];
    fill(uploaded, el("img", { class: "viewfinder", alt: say("photo.yours"), src }));
    view.hidden = true;
    tell("", say("kiosk.checking"), say("kiosk.checkingHow"));
    try {
      await readPolicy();
      if (takesUploads) sign.announce(await sign.identifyFile(photo));
      else if (upload === mine) tell("bad", say("kiosk.needsCamera"), say("kiosk.needsCameraWhy"));
    } catch (refusal) {
      sign.complain(refusal);
    }
    await pause(UPLOAD_SHOWN_MS);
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
      const retry = isSecureContext && row(button(say("kiosk.retryCamera"), start));
      refill(view, note("warn", messageOf(error), otherWay), retry);
      forCamera.rest();
    }
  }

  const footer = el("div", { class: "row spread" }, quiet(say("kiosk.notStored")), uploading);
  show(el("div", { class: "door" }, view, uploaded, guide.node, result), footer);
  adopt({ liveness });
  followPolicy();
  start();
}
