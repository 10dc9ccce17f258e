import { button, el, fill, form, main, note, placeIn, row, slot } from "./dom.js";
import { say } from "./words.js";

// `content` is given `close`, for when its work is done, and a Cancel button.
// What has been sent cannot be taken back, so neither that button nor Escape closes a dialog that is at work.
export function dialog(title, content, onclose = () => {}) {
  const [refusal, goBack] = [slot(), placeIn(main)];
  let isDone = false;
  const close = () => ((isDone = true), node.close());

  function mustStay() {
    if (isDone || !node.querySelector("[aria-busy=true]")) return false;
    fill(refusal, note("warn", say("tooLateToCancel")));
    return true;
  }

  function closed() {
    if (mustStay()) return node.showModal(); // A browser does not let a second Escape be refused.
    node.remove();
    // What opened it may be gone.
    if (document.activeElement === document.body) goBack();
    onclose();
  }

  const node = el("dialog", {
    "aria-label": title,
    onclose: closed,
    oncancel: (event) => mustStay() && event.preventDefault(),
    onsettled: () => fill(refusal),
  });
  node.dismiss = close;
  const cancel = button(say("cancel"), () => mustStay() || node.close());
  node.append(el("section", {}, el("h2", {}, title), content(close, cancel), refusal));
  document.body.append(node);
  node.showModal();
  return node;
}

// It stays open, with the reason, if `submit` fails. What `submit` gives, if it is a function, is done once it closes.
export function ask(title, fields, label, submit, kind = "primary") {
  let afterwards;
  const content = (close, cancel) => {
    cancel.autofocus = kind === "danger";
    const send = async (data) => ((afterwards = await submit(data)), close());
    return form(fields, label, send, { kind, beside: cancel });
  };
  dialog(title, content, () => typeof afterwards === "function" && afterwards());
}

export function confirmLoss(title, consequence, label, submit) {
  ask(title, el("p", {}, consequence), label, submit, "danger");
}

export function tell(title, ...content) {
  dialog(title, (close) => [content, row(button(say("done"), close, "primary"))]);
}

export function reveal(title, advice, secret, ...more) {
  const text = el("code", { class: "secret" }, secret);
  const copy = button(say("copy"), async () => {
    getSelection().selectAllChildren(text);
    // Without HTTPS there is no clipboard.
    const copied = await navigator.clipboard?.writeText(secret).then(
      () => true,
      () => false,
    );
    copy.textContent = say(copied ? "copied" : "selected");
  });
  dialog(title, (close) => [el("p", {}, advice), more, text, row(copy, button(say("done"), close, "primary"))]);
}
