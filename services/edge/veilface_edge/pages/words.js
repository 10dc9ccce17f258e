// What the pages say, in the first of the browser's languages that has a file. The console is in English only.

import en from "./words/en.js";
import es from "./words/es.js";

const FILES = new Map(Object.entries({ en, es }));
const page = document.documentElement;
const wanted = page.hasAttribute("data-translated") ? navigator.languages : [];

// With its region, for dates.
export const locale = wanted.find((tag) => FILES.has(tag.split("-")[0])) ?? "en";
const words = FILES.get(locale.split("-")[0]);
page.lang = locale;

export const hasWords = (name) => Object.hasOwn(words, name);

// A value may be a node, and the result is then a list. An entry with plural forms takes a `count`.
export function say(name, values = {}) {
  const entry = words[name];
  const text = entry[new Intl.PluralRules(locale).select(values.count)] ?? entry.other ?? entry;
  const parts = text.split(/\{(\w+)\}/).map((part, index) => (index % 2 ? values[part] : part));
  return parts.some((part) => part instanceof Node) ? parts : parts.join("");
}

export const listOf = (items) => new Intl.ListFormat(locale).format(items);

// An error whose message was written for whoever reads this page. No other error's is ever shown.
export class Said extends Error {}

export const messageOf = (error) => (error instanceof Said ? error.message : say("refusal.other"));
