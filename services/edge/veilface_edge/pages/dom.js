// Building pages. A string always becomes a text node, so no one's text is ever read as markup.

export function el(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return node;
}

// The keyboard keeps its place, though the control that had the focus is gone.
function refill(node, ...children) {
  const hadFocus = node.contains(document.activeElement);
  fill(node, children);
  if (hadFocus) Object.assign(node, { tabIndex: -1 }).focus({ preventScroll: true });
  return node;
}

export const main = document.querySelector("main");

export function show(...children) {
  fill(main, children).focus({ preventScroll: true });
  scrollTo(0, 0);
}

// Kept apart from the text around it, which a right-to-left name would otherwise reorder.
export const theirs = (text) => el("bdi", {}, text);
export const quiet = (...text) => el("p", { class: "quiet" }, text);
export const empty = (...text) => el("p", { class: "empty" }, text);
export const row = (...children) => el("div", { class: "row" }, children);
export const loading = (text = "Loading…") => el("p", { class: "loading", role: "status" }, text);
export const badge = (tone, text) => el("span", { class: `badge ${tone}` }, text);
export const card = (title, ...children) => el("section", { class: "card" }, title && el("h2", {}, title), children);
export const count = (number, one, many = `${one}s`) => `${number.toLocaleString()} ${number === 1 ? one : many}`;

export const note = (tone, ...text) =>
  el("p", { class: `note ${tone}`, role: tone === "good" ? "status" : "alert" }, el("span", {}, text));

export function when(moment) {
  const style = { dateStyle: "medium", timeStyle: "short" };
  return moment && el("time", { datetime: moment }, new Date(moment).toLocaleString([], style));
}

export function field(label, properties, tag = "input", ...children) {
  return el(
    "label",
    { class: "field" },
    el("span", {}, label),
    el(tag, { autocomplete: "off", ...properties }, children),
  );
}

// Runs once at a time, and says in `messages` what went wrong. It is never disabled, which would lose the focus.
export async function attempt(control, messages, work) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  fill(messages);
  try {
    await work();
  } catch (error) {
    fill(messages, note("bad", error.message)).scrollIntoView({ block: "nearest" });
  } finally {
    control.ariaBusy = null;
  }
}

export const slot = (...children) => el("div", { class: "stack" }, children);

export function button(label, onclick, kind = "") {
  return el("button", { type: "button", class: kind, onclick }, label);
}

// `submit` gets the form's FormData.
export function form(fields, label, submit, { kind = "primary", beside } = {}) {
  const messages = slot();
  const control = el("button", { class: kind }, label);
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(control, messages, () => submit(new FormData(event.target)));
  };
  // Should the script fail, a dialog's method sends no field anywhere.
  return el("form", { method: "dialog", onsubmit }, fields, messages, row(control, beside));
}

// Fills itself with what `load` gives, or with why it could not.
export function loaded(load) {
  const node = slot(loading());
  node.reload = async () => {
    try {
      refill(node, await load());
    } catch (error) {
      refill(node, note("bad", error.message), row(button("Try again", () => refill(node, loading()).reload())));
    }
  };
  node.reload();
  return node;
}

export function download(name, document) {
  const url = URL.createObjectURL(new Blob([JSON.stringify(document, null, 2)], { type: "application/json" }));
  el("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
