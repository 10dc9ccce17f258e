// A list's filters. They are kept after the # of the address, so that they outlast a reload and reach no server's log.

import { el, field, fill, form } from "../dom.js";
import { Said } from "../words.js";
import { named, options } from "./parts.js";

const ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export const asked = () => Object.fromEntries(new URLSearchParams(location.hash.replace(/^[^?]*/, "")));

export function filterForm(fields, label, list) {
  function apply(data) {
    const given = [...data].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value);
    history.replaceState(null, "", `${location.hash.replace(/\?.*/, "")}?${new URLSearchParams(given)}`);
    return list.restart();
  }
  return el("div", { class: "filters" }, form(fields, label, apply, { kind: "" }));
}

export const whoField = () =>
  field("Person's id or external id", { name: "who", value: asked().who, maxlength: 256, autocapitalize: "none" });

export const menu = (label, name, choices) => field(label, { name }, "select", options(choices, asked()[name]));

// What the address has for a menu.
export function chosen(name, choices) {
  const value = asked()[name] ?? "";
  if (!Object.hasOwn(choices, value)) throw new Said(`There is no ${name} “${value}”. Choose one from the list.`);
  return value;
}

const orAny = (ids) => ({ "": "Any", ...named(ids.filter(Boolean)) });

// Its choices come later, and until then it has the one in the address.
function menuOfIds(label, name, coming) {
  const node = menu(label, name, orAny([asked()[name]]));
  const select = node.lastChild;
  coming.then(
    (ids) => fill(select, options(orAny([select.value, ...ids]), select.value)),
    () => {},
  );
  return node;
}

export const engineMenu = (api) => menuOfIds("Engine", "engine", api.engineIds());
export const doorMenu = (api) => menuOfIds("Door", "door", api.doorIds());

// The filters as the API takes them. One that names nothing says so, where the API would give an empty list.
export async function resolved(api, { mayBeErased = false } = {}) {
  const { who } = asked();
  const engine = asked().engine && chosen("engine", orAny(await api.engineIds()));
  if (!who) return { engine };
  const id = who.toLowerCase();
  const found = await Promise.all([api.get("people", { external_id: who }), api.get("people", { id })]);
  const [person] = found.flatMap((page) => page.items);
  const isLogged = async () => ID.test(id) && (await api.get("audit", { person_id: id, limit: 1 })).items.length;
  if (person || (mayBeErased && (await isLogged()))) return { engine, personId: person?.id ?? id };
  throw new Said(
    `No person has the id or external id “${who}”. It must be whole and exact, and they may have been erased.`,
  );
}
