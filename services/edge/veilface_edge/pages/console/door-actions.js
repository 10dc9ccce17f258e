// What opens a door.

import { el, field, quiet, theirs } from "../dom.js";
import { listEditor, textEditor } from "./editors.js";
import { named, options, tick } from "./parts.js";

export const describeActions = ({ actions }) =>
  actions?.map(({ type, method, url, topic }) =>
    el("div", {}, type === "http" ? [method, " ", theirs(url)] : ["MQTT ", theirs(topic)]),
  );

function menuEditor(label, choices, chosen) {
  const node = field(label, {}, "select", options(choices, chosen));
  return { node, read: () => node.lastChild.value };
}

function together(type, action, editors) {
  const password = field("Password", { type: "password", autocomplete: "new-password", maxlength: 256 });
  const username = textEditor("User name (optional)", action.username, { maxlength: 256 });
  const advice = action.username && quiet("The password is never shown. Type it again if you change anything here.");
  const nodes = Object.values(editors).map(({ node }) => node);
  const read = () => ({
    type,
    ...Object.fromEntries(Object.entries(editors).map(([name, editor]) => [name, editor.read()])),
    username: username.read(),
    password: password.lastChild.value || null,
  });
  return { node: [nodes, el("div", { class: "pair" }, username.node, password), advice], read };
}

const relayEditor = (action = {}) =>
  together("http", action, {
    url: textEditor("The relay's address", action.url, { type: "url", required: true, maxlength: 2000 }),
    method: menuEditor("Method", named(["POST", "GET"]), action.method),
    auth: menuEditor("How it signs in", { basic: "Basic, as ESPHome", digest: "Digest, as Shelly" }, action.auth),
  });

function messageEditor(topic, action = { topic, discovery: true }) {
  const discovery = tick("Announce the door to Home Assistant", null, action.discovery);
  return together("mqtt", action, {
    topic: textEditor("Topic", action.topic, { required: true, maxlength: 256 }),
    payload: textEditor("Payload (empty for the order as JSON)", action.payload, { maxlength: 256 }),
    url: textEditor("Broker (empty for the site's own)", action.url, { type: "url", maxlength: 2000 }),
    discovery: { node: discovery, read: () => discovery.querySelector("input").checked },
  });
}

// `topic` gives the one to offer for a new message.
export function actionsEditor(actions, topic) {
  const ofType = (wanted) => actions.filter(({ type }) => type === wanted);
  const lists = [
    listEditor("a relay", ofType("http"), relayEditor),
    listEditor("an MQTT message", ofType("mqtt"), (action) => messageEditor(topic(), action)),
  ];
  const meaning = quiet(
    "Each is sent once for each person who is let in. With none, the door decides but opens nothing.",
  );
  return {
    node: [el("h3", {}, "Actions"), meaning, lists.map(({ node }) => node)],
    read: () => lists.flatMap((list) => list.read()),
  };
}
