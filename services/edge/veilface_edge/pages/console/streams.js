// A camera's live view and its decisions. An <img> or an EventSource could carry a key only in its URL, so both are fetched.

import { path } from "../api.js";
import { dialog } from "../dialogs.js";
import { badge, button, clock, el, fill, note, quiet, row, slot, theirs } from "../dom.js";
import { messageOf } from "../words.js";
import { nameOf } from "./names.js";
import { denial } from "./reasons.js";

const LISTED = 8;
// A last frame that stayed up would pass for a live one.
const FROZEN_MS = 4000;
const OUTCOMES = { match: ["good", "Recognised"], ambiguous: ["warn", "Not sure"], not_live: ["bad", "Not live"] };

async function readFrames(reply, draw) {
  const reader = reply.body.getReader();
  let buffer = new Uint8Array();
  for (let chunk; !(chunk = await reader.read()).done;) {
    const joined = new Uint8Array(buffer.length + chunk.value.length);
    joined.set(buffer);
    joined.set(chunk.value, buffer.length);
    buffer = joined;
    let newest;
    for (let head; (head = /Content-Length: (\d+)\r\n\r\n/.exec(String.fromCharCode(...buffer.subarray(0, 100))));) {
      const start = head.index + head[0].length;
      const end = start + Number(head[1]);
      if (buffer.length < end) break;
      [newest, buffer] = [buffer.subarray(start, end), buffer.subarray(end)];
    }
    if (newest) await createImageBitmap(new Blob([newest])).then(draw, () => {});
  }
}

async function readEvents(reply, use) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk, rest = ""; !(chunk = await reader.read()).done;) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    lines.filter((line) => line.startsWith("data: ")).forEach((line) => use(JSON.parse(line.slice(6))));
  }
}

export function showLive(api, camera) {
  const leaving = new AbortController();
  const canvas = el("canvas", { class: "viewfinder", role: "img", "aria-label": "What the camera sees" });
  const [view, frozen, ended] = [slot(canvas), slot(), slot()];
  const decisions = el("ol", { class: "decisions", "aria-label": "Latest decisions", "aria-live": "polite" });
  const none = quiet("No one has come by since you opened this.");
  // Safari cannot fetch Motion JPEG under its own type.
  const open = (route) =>
    api.open("GET", route, { signal: leaving.signal, headers: { Accept: "application/octet-stream" } });
  let timer;

  function draw(bitmap) {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height }).getContext("2d").drawImage(bitmap, 0, 0);
    bitmap.close();
    clearTimeout(timer);
    fill(frozen);
    timer = setTimeout(fill, FROZEN_MS, frozen, note("warn", `No frame has come since ${clock(Date.now())}.`));
  }

  function tell({ camera: id, outcome, reason, opened, person, at }) {
    if (id !== camera.id) return;
    const mark = [
      outcome === "denied"
        ? badge("bad", `Not let in: ${denial(reason)}`)
        : badge(...(OUTCOMES[outcome] ?? ["bad", "Not recognised"])),
      opened != null && (opened ? badge("good", "Opened") : badge("bad", "The order to open failed")),
    ];
    decisions.prepend(
      el("li", { class: "row" }, el("time", { datetime: at }, clock(at)), mark, person && theirs(nameOf(person))),
    );
    decisions.children[LISTED]?.remove();
    none.remove();
  }

  open(path`engines/${camera.engine}/cameras/${camera.id}/live`)
    .then((reply) => readFrames(reply, draw))
    .then(
      () => fill(view, note("warn", "The stream has ended.")),
      (error) => fill(view, note("bad", messageOf(error))),
    );
  open(path`engines/${camera.engine}/decisions`)
    .then((reply) => readEvents(reply, tell))
    .catch(() => {})
    .then(() => fill(ended, note("warn", "Decisions are no longer coming.")));
  dialog(
    camera.label ?? "Live view",
    (close) => [view, frozen, ended, none, decisions, row(button("Close", close))],
    () => leaving.abort(),
  );
}
