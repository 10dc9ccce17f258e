// The REST API. A key travels only in the Authorization header.

const PATIENCE_MS = 40_000;

export class Refusal extends Error {
  constructor({
    code = "unavailable",
    detail = "Veilface did not answer. Check the connection, and try again.",
    reason,
  }) {
    super(detail);
    Object.assign(this, { code, reason });
  }
}

// As a tag, it encodes each value: path`people/${id}`.
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export class Api {
  #key;

  constructor(key) {
    this.#key = key;
  }

  get(route, query = {}) {
    const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
    return this.send("GET", `${route}?${new URLSearchParams(given)}`);
  }

  async all(route) {
    const items = [];
    for (let cursor = ""; cursor != null;) {
      const page = await this.get(route, { cursor, limit: 1000 });
      items.push(...page.items);
      cursor = page.next_cursor;
    }
    return items;
  }

  async send(method, route, body, headers) {
    const reply = await this.open(method, route, { body, headers, signal: AbortSignal.timeout(PATIENCE_MS) });
    return reply.json().catch(() => Promise.reject(new Refusal({})));
  }

  async open(method, route, { body, headers = {}, signal }) {
    if (!/^[!-~]+$/.test(this.#key)) {
      throw new Refusal({ code: "unauthorized", detail: "That is not a key. Copy all of it, and nothing else." });
    }
    const isRaw = body === undefined || body instanceof Blob || body instanceof FormData;
    const reply = await fetch(`v1/${route}`, {
      method,
      signal,
      body: isRaw ? body : JSON.stringify(body),
      headers: { Authorization: `Bearer ${this.#key}`, ...headers },
    }).catch(() => Promise.reject(new Refusal({})));
    if (!reply.ok) throw new Refusal(await reply.json().catch(() => ({})));
    return reply;
  }
}

// A link carries its secret after the #, which no server is sent. It is taken out of the address bar at once.
export function takeFromLink() {
  const given = new URLSearchParams(location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
  addEventListener("hashchange", () => location.reload());
  return given;
}

export const linkTo = (page, secrets) => new URL(`${page}#${new URLSearchParams(secrets)}`, location.href).href;

// A browser may refuse storage. The page then works until it is closed.
export function remembered(storage, name) {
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
