// Fields for lists that grow. An editor is a `node`, and a `read` that gives what it now holds.

import { button, el, field, row, slot } from "../dom.js";
import { Said } from "../words.js";

export function textEditor(label, value, properties) {
  const node = field(label, { value, autocapitalize: "none", ...properties });
  return { node, read: () => node.lastChild.value.trim() || null };
}

// `edit` gives the editor of one item, or of a new one if it is given none.
export function listEditor(noun, items, edit) {
  const [list, editors] = [slot(), new Set()];
  const adder = button(`Add ${noun}`, () => add().querySelector("input, select").focus(), "small");

  function add(item) {
    const editor = edit(item);
    const remove = () => (editors.delete(editor), node.remove(), adder.focus());
    const node = el("div", { class: "stack entry" }, editor.node, row(button(`Remove ${noun}`, remove, "small")));
    editors.add(editor);
    list.append(node);
    return node;
  }

  items.forEach((item) => add(item));
  return { node: slot(list, row(adder)), read: () => [...editors].map((editor) => editor.read()) };
}

export const asText = (value) =>
  Array.isArray(value) ? value.map(asText).join(", ") : typeof value === "string" ? value : JSON.stringify(value);

// A value that is left alone keeps its type. One with commas becomes a list if it was one, or if these are `choices`.
export function attributesEditor(attributes, { choices = false } = {}) {
  function edit([name, value] = ["", ""]) {
    const named = textEditor("Attribute", name, { required: true, maxlength: 256, placeholder: "team" });
    const typed = textEditor(choices ? "Is one of (with commas)" : "Value", asText(value), { required: choices });
    const before = typed.read();

    function read() {
      const text = typed.read() ?? "";
      const parts = text
        .split(",")
        .map((part) => part.trim())
        .filter(Boolean);
      const isList = choices ? parts.length !== 1 : Array.isArray(value);
      return [named.read() ?? "", typed.read() === before ? value : isList ? parts : choices ? parts[0] : text];
    }
    return { node: el("div", { class: "pair" }, named.node, typed.node), read };
  }

  const { node, read } = listEditor("an attribute", Object.entries(attributes), edit);
  function readAll() {
    if (new Set(read().map(([name]) => name)).size < read().length) throw new Said("Name each attribute only once.");
    return Object.fromEntries(read());
  }
  return { node, read: readAll };
}
