// Whom a door lets pass, and when.

import { el, quiet, theirs } from "../dom.js";
import { asText, attributesEditor, listEditor, textEditor } from "./editors.js";
import { checkboxes } from "./parts.js";

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

export function describeRules({ rules }) {
  function line({ attributes, days, from, to }) {
    const who = Object.entries(attributes).map(([name, value]) => `${name}: ${asText(value)}`);
    const hours = from || to ? `${from ?? "00:00"} to ${to ?? "24:00"}` : "all day";
    return el("div", {}, theirs(who.join("; ") || "Everyone"), ` · ${days?.join(", ") ?? "every day"} · ${hours}`);
  }
  return rules.length ? rules.map(line) : "Everyone, at any time";
}

function ruleEditor({ attributes = {}, days, from, to } = {}) {
  const who = attributesEditor(attributes, { choices: true });
  const boxes = checkboxes("Days (none for every day)", null, DAYS, days ?? []);
  // A time field cannot hold 24:00, which is what no end means.
  const hours = [
    textEditor("From", from, { type: "time" }),
    textEditor("To", to === "24:00" ? null : to, { type: "time" }),
  ];

  function read() {
    const ticked = [...boxes.querySelectorAll(":checked")].map((box) => box.value);
    return { attributes: who.read(), days: ticked.length ? ticked : null, from: hours[0].read(), to: hours[1].read() };
  }
  return {
    node: [
      boxes,
      el(
        "div",
        { class: "pair" },
        hours.map(({ node }) => node),
      ),
      who.node,
    ],
    read,
  };
}

export function rulesEditor(rules) {
  const { node, read } = listEditor("a rule", rules, ruleEditor);
  const meaning = quiet(
    "Any one rule lets a person pass, and with no rule everyone may. A rule is for those who have all its attributes. Hours that end before they start run overnight.",
  );
  return { node: [el("h3", {}, "Rules"), meaning, node], read };
}
