// Showing what is so: a view asks again every few seconds, and says so when it cannot.

import { button, clock, fill, loading, note, refill, row, slot } from "./dom.js";
import { messageOf, say } from "./words.js";

const EVERY_MS = 3000;
// A request that hangs must not leave a view looking current.
const OVERDUE_MS = 5000;

// `draw` gets what `load` gave, and whether that may be out of date. It is called only when either changes.
// The view's `reload` gives the new data, or nothing if there is none.
// While it `isCostly`, it asks only when it is told to.
export function live(load, draw, { isCostly = () => false } = {}) {
  const [warning, content] = [slot(), slot(loading())];
  const view = slot(warning, content);
  let data, drawn, freshAt, timer, latest;

  function redraw(isStale) {
    content.classList.toggle("stale", isStale);
    if (drawn !== (drawn = JSON.stringify([data, isStale]))) refill(content, draw(data, isStale));
  }

  function doubt(error) {
    const why = error && messageOf(error);
    if (freshAt) redraw(true);
    else if (error) fill(content);
    if (warning.why === why && warning.firstChild) return;
    warning.why = why;
    const text = [freshAt && say("stale", { time: clock(freshAt) }), " ", why];
    if (freshAt || error)
      refill(warning, note(freshAt ? "warn" : "bad", text), row(button(say("tryAgain"), view.reload)));
  }

  async function ask(turn) {
    const overdue = setTimeout(() => turn === latest?.turn && doubt(), OVERDUE_MS);
    const outcome = await load().then(
      (fresh) => ({ fresh }),
      (error) => ({ error }),
    );
    clearTimeout(overdue);
    // An answer that a later request has overtaken may be from before a change.
    if (turn !== latest.turn) return latest.answer;
    timer = setTimeout(poll, EVERY_MS);
    if (outcome.error) return doubt(outcome.error);
    [data, freshAt] = [outcome.fresh, new Date()];
    refill(warning);
    redraw(false);
    return data;
  }

  function poll() {
    if (!view.isConnected || isCostly()) return;
    const isCovered = document.querySelector("dialog[open]") && !view.closest("dialog");
    if (document.hidden || isCovered || view.querySelector("[aria-busy=true]")) timer = setTimeout(poll, 250);
    else view.reload();
  }

  view.reload = () => {
    clearTimeout(timer);
    const turn = {};
    latest = { turn, answer: ask(turn) };
    return latest.answer;
  };
  // For another question, whose answer the last one must not pass for.
  view.restart = () => {
    data = drawn = freshAt = undefined;
    fill(warning);
    fill(content, loading());
    return view.reload();
  };
  view.reload();
  return view;
}
