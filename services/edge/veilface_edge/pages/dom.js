// Building pages. A string always becomes a text node, so no one's text is ever read as markup.

import { locale, messageOf, say } from "./words.js";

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

const identity = (control) => `${control.closest("[data-id]")?.dataset.id} ${control.ariaLabel ?? control.textContent}`;

// Gives a function that puts the keyboard back after `node` is drawn anew: on the control that takes the place of
// the one that has the focus, or else on its row, the row that follows, or `node`.
export function placeIn(node) {
  const all = (selector) => [...node.querySelectorAll(selector)];
  const [had, row] = [identity(document.activeElement), document.activeElement.closest("tr")];
  const index = all("tr").indexOf(row);
  return () => {
    const sameRow = row && (all("tr").find((tr) => tr.dataset.id === row.dataset.id) ?? all("tr")[index]);
    const near = sameRow ?? (row && all("tr").at(-1)) ?? (node.firstChild ? node : node.parentNode);
    const heir = all("button, a").find((control) => identity(control) === had);
    (heir ?? Object.assign(near, { tabIndex: -1 })).focus({ preventScroll: true });
  };
}

export function refill(node, ...children) {
  const goBack = node.contains(document.activeElement) && placeIn(node);
  fill(node, children);
  if (goBack) goBack();
  return node;
}

export const main = document.querySelector("main");

export function show(...children) {
  fill(main, children).focus({ preventScroll: true });
  scrollTo(0, 0);
}

export function nameThePage(title) {
  document.title = `${title} · Veilface`;
  fill(main, loading());
  if (say("translation")) document.body.append(el("footer", {}, quiet(say("translation"))));
}

// Kept apart from the text around it, which a right-to-left name would otherwise reorder.
export const theirs = (text) => el("bdi", {}, text);
export const quiet = (...text) => el("p", { class: "quiet" }, text);
export const empty = (...text) => el("p", { class: "empty" }, text);
export const row = (...children) => el("div", { class: "row" }, children);
export const loading = () => el("p", { class: "loading", role: "status" }, say("loading"));
export const badge = (tone, text) => el("span", { class: `badge ${tone}` }, text);
export const card = (title, ...children) => el("section", { class: "card" }, title && el("h2", {}, title), children);
export const count = (number, one, many = `${one}s`) => `${number.toLocaleString()} ${number === 1 ? one : many}`;

export const note = (tone, ...text) =>
  el("p", { class: `note ${tone}`, role: tone === "good" ? "status" : "alert" }, el("span", {}, text));

// An English page is read in many countries, so its dates are written as the browser's own.
const dates = locale === "en" ? [] : locale;

export function when(moment, timeStyle = "short") {
  const text = moment && new Date(moment).toLocaleString(dates, { dateStyle: "medium", timeStyle });
  return moment && el("time", { datetime: moment }, text);
}

export const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const clock = (moment) => new Date(moment).toLocaleTimeString(dates);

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
    fill(messages, note("bad", messageOf(error))).scrollIntoView({ block: "nearest" });
  } finally {
    control.ariaBusy = null;
    messages.dispatchEvent(new Event("settled", { bubbles: true }));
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

export function save(name, blob) {
  const url = URL.createObjectURL(blob);
  el("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

export const download = (name, document) =>
  save(name, new Blob([JSON.stringify(document, null, 2)], { type: "application/json" }));
