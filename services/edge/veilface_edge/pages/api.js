// The REST API. A key travels only in the Authorization header.

import { Said, hasWords, say } from "./words.js";

const PATIENCE_MS = 40_000;
const PHOTO_FAULTS = ["no_face", "face_too_small", "poor_quality", "invalid_image", "unsupported_format", "too_large"];
// What a proxy means when it answers in Veilface's place.
const FROM_A_PROXY = {
  413: { code: "too_large", reason: "proxy_limit" },
  502: { reason: "proxy_alone" },
  503: { reason: "proxy_alone" },
  504: { reason: "proxy_timeout" },
};

// The API's `detail` is written for programmers, so a refusal is put in the page's own words.
export class Refusal extends Said {
  constructor({ code = "unavailable", reason } = {}, message) {
    super(message ?? say([`refusal.${reason}`, `refusal.${code}`].find(hasWords) ?? "refusal.other"));
    Object.assign(this, { code, reason });
  }

  // Whether the request may have been carried out all the same.
  get isUncertain() {
    return ["unavailable", "internal"].includes(this.code);
  }

  get isAboutPhoto() {
    return PHOTO_FAULTS.includes(this.code);
  }

  get mayPass() {
    return this.isUncertain || this.code === "rate_limited";
  }
}

// As a tag, it encodes each value: path`people/${id}`.
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

// An object with a file among its values is sent as a form, and any other as JSON.
function encoded(fields) {
  const entries = Object.entries(fields).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  if (!entries.some(([, value]) => value instanceof Blob)) return JSON.stringify(fields);
  const form = new FormData();
  entries.forEach(([name, value]) =>
    value instanceof Blob ? form.append(name, value, "photo") : form.append(name, value),
  );
  return form;
}

async function problemIn(reply) {
  const problem = await reply.json().catch(() => null);
  return typeof problem?.code === "string" ? problem : (FROM_A_PROXY[reply.status] ?? {});
}

const isSame = (one, other) =>
  JSON.stringify(one) === JSON.stringify(other) &&
  Object.keys(one).every((name) => !(one[name] instanceof Blob) || one[name] === other[name]);

export class Api {
  #key;
  #unanswered = [];

  constructor(key) {
    this.#key = key;
  }

  get(route, query = {}) {
    const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
    return this.send("GET", `${route}?${new URLSearchParams(given)}`);
  }

  async all(route, query) {
    const items = [];
    for (let cursor = ""; cursor != null;) {
      const page = await this.get(route, { ...query, cursor, limit: 1000 });
      items.push(...page.items);
      cursor = page.next_cursor;
    }
    return items;
  }

  async file(route) {
    const reply = await this.open("GET", route, { signal: AbortSignal.timeout(PATIENCE_MS) });
    return reply.blob().catch(() => Promise.reject(new Refusal()));
  }

  // Asking again for what had no answer takes the same Idempotency-Key, so that nothing is made twice.
  async create(route, fields) {
    let request = this.#unanswered.find((other) => other.route === route && isSame(other.fields, fields));
    if (!request) {
      request = { route, fields, id: crypto.getRandomValues(new Uint32Array(4)).join("-") };
      this.#unanswered.push(request);
    }
    const answered = () => (this.#unanswered = this.#unanswered.filter((other) => other !== request));
    try {
      const made = await this.send("POST", route, fields, { headers: { "Idempotency-Key": request.id } });
      answered();
      return made;
    } catch (refusal) {
      if (!refusal.mayPass) answered();
      throw refusal;
    }
  }

  unanswered(route) {
    return this.#unanswered.filter((request) => request.route === route).map(({ fields }) => fields);
  }

  async send(method, route, fields, { headers, patienceMs = PATIENCE_MS } = {}) {
    const request = { body: fields && encoded(fields), headers, signal: AbortSignal.timeout(patienceMs) };
    const reply = await this.open(method, route, request);
    return reply.status === 204 ? undefined : reply.json().catch(() => Promise.reject(new Refusal()));
  }

  async open(method, route, { body, headers = {}, signal }) {
    if (!/^[!-~]+$/.test(this.#key)) throw this.refusal({ code: "unauthorized" });
    const request = { method, signal, body, headers: { Authorization: `Bearer ${this.#key}`, ...headers } };
    const reply = await fetch(`v1/${route}`, request).catch(() => Promise.reject(new Refusal()));
    if (!reply.ok) throw this.refusal(await problemIn(reply));
    return reply;
  }

  refusal(problem) {
    return new Refusal(problem);
  }
}
