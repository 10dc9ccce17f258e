// The console's view of the API. Its reader is an operator, who is given the API's own account of what to put right.

import { Api, Refusal, path } from "../api.js";
import { Said } from "../words.js";

const OWN_WORDS = {
  unauthorized: "This key is not in use: it was revoked, or not copied whole.",
  not_found: "That is no longer there. Someone else may have removed it.",
};

const UNSURE = " It may have been done all the same.";
const REPEATABLE = " If you repeat it unchanged, it is not done twice.";

// A sentence that names a route is for a programmer.
const withoutRoutes = (detail) =>
  detail
    ?.split(/(?<=\.) /)
    .filter((sentence) => !sentence.includes("/v1/"))
    .join(" ") || undefined;

export class Session extends Api {
  // Called when the key stops working, whichever request finds out.
  onEnded = () => {};
  scopes = [];

  // As auth has it. This only spares an operator the buttons that would be refused.
  may(scope) {
    return [scope, "admin", scope !== "admin" && "manage"].some((each) => this.scopes.includes(each));
  }

  refusal(problem) {
    const refusal = new Refusal(problem, OWN_WORDS[problem.code] ?? withoutRoutes(problem.detail));
    if (refusal.code === "unauthorized") this.onEnded(new Said("Your key has been revoked. Sign in with another."));
    // As against a silence, which may be the fault of this device's own connection.
    refusal.isOutage = Boolean(problem.detail) && refusal.isUncertain;
    return refusal;
  }

  send(method, route, ...request) {
    return super.send(method, route, ...request).catch((refusal) => {
      const isReading = method === "GET" || route === "people/search";
      if (!isReading && refusal.isUncertain) refusal.message += route.endsWith("/open") ? UNSURE : UNSURE + REPEATABLE;
      throw refusal;
    });
  }

  // A key whose reply was lost is listed, and may have been revoked before it is asked for again.
  async create(route, fields) {
    const isRepeat = this.unanswered(route).length > 0;
    const made = await super.create(route, fields);
    const key = isRepeat && made.key && (await this.get(path`keys/${made.id}`).catch(() => null));
    return key?.revoked_at ? super.create(route, fields) : made;
  }

  // Gives the reply of /readyz, which takes no key.
  async readiness() {
    const reply = await fetch("readyz", { signal: AbortSignal.timeout(30_000) }).catch(() => null);
    const answer = await reply?.json().catch(() => null);
    if (!reply?.ok || !answer) throw this.refusal({ detail: answer?.detail });
    return answer;
  }

  async engineIds() {
    return (await this.all("engines")).map((engine) => engine.id);
  }

  // Those with a gallery here, and not a vendor's.
  async hostedIds() {
    return (await this.all("engines")).filter((engine) => !engine.link).map((engine) => engine.id);
  }

  async doorIds() {
    return (await this.all("doors")).map((door) => door.id);
  }
}
