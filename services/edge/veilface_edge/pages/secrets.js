// How a page comes by its key, and keeps it.

import { Refusal } from "./api.js";

const PATIENCE_MS = 10_000;

// A link carries its secret after the #, which no server is sent. It is taken out of the address bar at once.
export function takeFromLink() {
  const given = new URLSearchParams(location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
  addEventListener("hashchange", () => location.reload());
  return given;
}

export const linkTo = (page, secrets) => new URL(`${page}#${new URLSearchParams(secrets)}`, location.href).href;

// A browser may refuse storage. The page then works until it is closed.
export function stored(storage, name) {
  const tried = (work) => {
    try {
      return work(window[storage]);
    } catch {
      return null;
    }
  };
  return {
    get: () => tried((store) => store.getItem(`veilface.${name}`)),
    set: (value) => tried((store) => store.setItem(`veilface.${name}`, value)),
    forget: () => tried((store) => store.removeItem(`veilface.${name}`)),
  };
}

// For good: also in a cookie, since Safari empties storage. See routes/remembering.py.
export function remembered(name) {
  const local = stored("localStorage", name);
  async function cookie(method, headers = { "Veilface-Page": "1" }) {
    // A cookie, unlike storage, is shared by every port of a host.
    const route = `remembered/veilface-${name}-${location.port}`;
    const reply = await fetch(route, { method, headers, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => null);
    if (!reply?.ok) throw new Refusal();
    return reply.text();
  }
  return {
    get: async () => local.get() ?? ((await cookie("GET")) || null),
    set: (value) => (local.set(value), cookie("PUT", { Authorization: `Bearer ${value}` }).catch(() => {})),
    forget: () => cookie("DELETE").then(local.forget),
  };
}
