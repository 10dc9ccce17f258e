// What the console's sections share.

import { attempt, button, el, empty, field, loaded, row, slot } from "../dom.js";

export const heading = (title, ...actions) => el("div", { class: "row spread" }, el("h1", {}, title), row(actions));
export const small = (...text) => el("small", {}, text);
export const code = (text) => text && el("code", {}, text);

// `columns` maps each heading to a function of an item. The column with an empty heading holds buttons.
export function table(columns, items) {
  const head = el(
    "tr",
    {},
    Object.keys(columns).map((label) => el("th", { scope: "col", "aria-label": label ? null : "Actions" }, label)),
  );
  return el("table", {}, el("thead", {}, head), el("tbody", {}, rows(columns, items)));
}

function rows(columns, items) {
  const cells = (item) =>
    Object.entries(columns).map(([label, cell]) => el("td", { "data-label": label }, el("div", {}, cell(item))));
  return items.map((item) => el("tr", {}, cells(item)));
}

// A page at a time. `query` is asked afresh at each reload.
export function listing(api, route, query, columns, whenEmpty) {
  return loaded(async () => {
    const asked = { limit: 50, ...query() };
    let page = await api.get(route, asked);
    if (!page.items.length) return empty(whenEmpty);
    const [grid, messages] = [table(columns, page.items), slot()];
    const more = button("Show more", () => attempt(more, messages, extend));
    async function extend() {
      page = await api.get(route, { ...asked, cursor: page.next_cursor });
      grid.tBodies[0].append(...rows(columns, page.items));
      more.hidden = !page.next_cursor;
    }
    return [grid, messages, page.next_cursor && row(more)];
  });
}

// A small button whose failure is told beside it.
export function action(label, work, kind = "small") {
  const messages = slot();
  const control = button(label, () => attempt(control, messages, work), kind);
  return el("div", {}, control, messages);
}

export function checkboxes(legend, name, values, checked = []) {
  const box = (value) =>
    el("label", {}, el("input", { type: "checkbox", name, value, checked: checked.includes(value) }), value);
  return el("fieldset", {}, el("legend", {}, legend), values.length ? values.map(box) : small("There are none yet."));
}

export const choice = (label, name, values) =>
  field(
    label,
    { name, required: true },
    "select",
    values.map((value) => el("option", { value }, value)),
  );

// The fields of a form that were filled in.
export const filled = (data, ...names) =>
  Object.fromEntries(names.map((name) => [name, data.get(name).trim()]).filter(([, value]) => value));
