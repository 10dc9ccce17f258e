import { save } from "../dom.js";

// A spreadsheet runs a cell that starts like a formula, quoted or not. An apostrophe makes it text.
function cell(value) {
  if (typeof value === "number") return String(value);
  const text = value ?? "";
  return `"${/^\s*[=+\-@]|^[\t\r\n]/.test(text.normalize("NFKC")) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

// `columns` maps each heading to a function of an item.
export function saveCsv(name, columns, items) {
  const rows = [Object.keys(columns), ...items.map((item) => Object.values(columns).map((read) => read(item)))];
  // Without the byte order mark, Excel garbles accents.
  save(name, new Blob(["\ufeff", ...rows.map((row) => `${row.map(cell).join(",")}\r\n`)], { type: "text/csv" }));
}
