// What the console's sections share.

import { attempt, button, el, empty, field, row, slot } from "../dom.js";
import { live } from "../live.js";
import { Said } from "../words.js";

export const heading = (title, ...actions) => el("div", { class: "row spread" }, el("h1", {}, title), row(actions));
export const small = (...text) => el("small", {}, text);
export const code = (text) => text && el("code", {}, text);
export const command = (text) => el("code", { class: "command" }, text);

// `columns` maps each heading to a function of an item. The column with an empty heading holds buttons.
export function table(columns, items) {
  const title = (label) => el("th", { scope: "col" }, label || el("span", { class: "unseen" }, "Actions"));
  const cells = (item) =>
    Object.entries(columns).map(([label, cell]) => el("td", { "data-label": label }, el("div", {}, cell(item))));
  const rows = items.map((item) => el("tr", { "data-id": item.id }, cells(item)));
  return el("table", {}, el("thead", {}, el("tr", {}, Object.keys(columns).map(title))), el("tbody", {}, rows));
}

// A page at a time. However it is brought up to date, it stays as long as it had become.
// `query` is asked afresh each time, and `complete` adds to an item what its columns need.
// `source` is a route, or a function that gives a page.
export function listing(
  api,
  source,
  columns,
  whenEmpty,
  { query = () => ({}), complete = (item) => item, isCostly } = {},
) {
  const read = typeof source === "function" ? source : (asked) => api.get(source, asked);
  let pages = 1;

  async function load() {
    const [asked, items] = [{ limit: 50, ...(await query()) }, []];
    let cursor = "";
    for (let count = 0; count < pages && cursor != null; count++) {
      const page = await read({ ...asked, cursor });
      items.push(...page.items);
      cursor = page.next_cursor;
    }
    return { items: await Promise.all(items.map(complete)), hasMore: cursor != null };
  }

  const more = () => row(action("Show more", () => (pages++, view.reload()), ""));
  const view = live(
    load,
    ({ items, hasMore }) => (items.length ? [table(columns, items), hasMore && more()] : empty(whenEmpty)),
    { isCostly },
  );
  return view;
}

// A small button whose failure is told beside it.
export function action(label, work, kind = "small") {
  const messages = slot();
  const control = button(label, () => attempt(control, messages, work), kind);
  return el("div", {}, control, messages);
}

// `meanings` may explain each value.
export function checkboxes(legend, name, values, checked = [], meanings = {}) {
  const box = (value) => {
    const input = el("input", { type: "checkbox", name, value, checked: checked.includes(value) });
    return el(
      "label",
      { class: meanings[value] && "explained" },
      input,
      value,
      meanings[value] && small(meanings[value]),
    );
  };
  return el("fieldset", {}, el("legend", {}, legend), values.length ? values.map(box) : small("There are none yet."));
}

export const options = (labels, chosen) =>
  Object.entries(labels).map(([value, label]) => el("option", { value, selected: value === (chosen ?? "") }, label));

export const choice = (label, name, values) => field(label, { name, required: true }, "select", options(named(values)));

export const named = (values) => Object.fromEntries(values.map((value) => [value, value]));

export const tick = (label, name, checked) =>
  el("fieldset", {}, el("label", {}, el("input", { type: "checkbox", name, checked }), label));

// What each of some terms means.
export function glossary(title, meanings) {
  const entries = Object.entries(meanings).map(([term, meaning]) => [el("dt", {}, term), el("dd", {}, meaning)]);
  return el("section", { class: "card" }, el("h2", {}, title), el("dl", {}, entries));
}

// Only these are sent, so that what someone else has changed meanwhile stays.
export const changes = (before, after) =>
  Object.fromEntries(
    Object.entries(after).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name])),
  );

export const isEmpty = (object) => !Object.keys(object).length;

export function requireId(id = "") {
  if (/^[a-z0-9][\w.-]*$/i.test(id)) return id;
  throw new Said("An id starts with a letter or digit, and has only those, dots, dashes and underscores.");
}

// The fields of a form that were filled in.
export const filled = (data, ...names) =>
  Object.fromEntries(names.map((name) => [name, data.get(name).trim()]).filter(([, value]) => value));
