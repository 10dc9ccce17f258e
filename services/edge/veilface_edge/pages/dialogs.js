import { button, el, form, main, row } from "./dom.js";

// `content` is given a function that closes the dialog.
export function dialog(title, content, onclose = () => {}) {
  function closed() {
    node.remove();
    onclose();
    // What opened it may be gone.
    if (document.activeElement === document.body) main.focus({ preventScroll: true });
  }
  const node = el("dialog", { "aria-label": title, onclose: closed });
  node.append(
    el(
      "section",
      {},
      el("h2", {}, title),
      content(() => node.close()),
    ),
  );
  document.body.append(node);
  node.showModal();
  return node;
}

// It stays open, with the reason, if `submit` fails.
export function ask(title, fields, label, submit, kind = "primary") {
  dialog(title, (close) => {
    const cancel = button("Cancel", close);
    cancel.autofocus = kind === "danger";
    return form(fields, label, (data) => submit(data).then(close), { kind, beside: cancel });
  });
}

export function confirmLoss(title, consequence, label, submit) {
  ask(title, el("p", {}, consequence), label, submit, "danger");
}

export function reveal(title, advice, secret, ...more) {
  const text = el("code", { class: "secret" }, secret);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(text);
    // Without HTTPS there is no clipboard.
    const copied = await navigator.clipboard?.writeText(secret).then(
      () => true,
      () => false,
    );
    copy.textContent = copied ? "Copied" : "Selected: now copy it";
  });
  dialog(title, (close) => [el("p", {}, advice), more, text, row(copy, button("Done", close, "primary"))]);
}
