// Saying who or what an id stands for.

import { path } from "../api.js";
import { el, theirs } from "../dom.js";

const KEPT_MS = 10_000;
// The longer the list, the longer its names are kept, or asking for them would use up the key's rate limit.
const MS_PER_NAME = 200;
const ACTORS = {
  veilface: "Veilface itself",
  "self-check": "The engine's own check",
  // A manager is not told of keys that are not theirs.
  site: "Another key of this site",
  person: "The person's own link",
};

// Enough of an id to tell two of one name apart.
export const tag = (id) => `…\u2060${id.slice(-6)}`;
export const nameOf = (person) => person.name ?? person.external_id ?? `No name (${tag(person.id)})`;

export function personLink({ id, name }) {
  if (!name) return `Erased (${tag(id)})`;
  return el("a", { href: `#people?${new URLSearchParams({ who: id })}` }, theirs(name));
}

export class Names {
  #api;
  #known = new Map();

  constructor(api) {
    this.#api = api;
  }

  // By their id, or any engine's pseudonym for them.
  person(id) {
    return this.#once(id, async () => {
      const [person] = (await this.#api.get("people", { id })).items;
      return { id: person?.id ?? id, name: person && nameOf(person) };
    });
  }

  async key(key) {
    const owner = key.person_id && (await this.person(key.person_id));
    const who = owner ? (owner.name ?? "an erased person") : key.invitee;
    if (key.scopes.includes("invited")) return who ? `Invitation for ${who}` : `Invitation (${tag(key.id)})`;
    if (key.scopes.includes("self")) return `Private link of ${who}${key.label ? `: ${key.label}` : ""}`;
    return `${key.label ?? (key.scopes.includes("camera") ? "Camera" : "Key")} (${tag(key.id)})`;
  }

  // A restore can leave the log naming a key that the database never had.
  actor(id) {
    const unknown = (refusal) => (refusal.code === "not_found" ? `Unknown key (${tag(id)})` : Promise.reject(refusal));
    return ACTORS[id] ?? this.#once(id, () => this.#api.get(path`keys/${id}`).then((key) => this.key(key), unknown));
  }

  #once(id, find) {
    if (!this.#known.has(id)) {
      const forget = () => this.#known.delete(id);
      this.#known.set(id, find());
      this.#known.get(id).then(() => setTimeout(forget, Math.max(KEPT_MS, this.#known.size * MS_PER_NAME)), forget);
    }
    return this.#known.get(id);
  }
}
