// The console's view of the API. Its reader is an operator, who is given the API's own account of what to put right.

import { Api, Refusal } from "../api.js";
import { Said } from "../words.js";

const OWN_WORDS = {
  unauthorized: "This key is not in use: it was revoked, or not copied whole.",
  not_found: "That is no longer there. Someone else may have removed it.",
};

export class Session extends Api {
  // Called when the key stops working, whichever request finds out.
  onEnded = () => {};

  refusal(problem) {
    const refusal = new Refusal(problem, OWN_WORDS[problem.code] ?? problem.detail);
    if (refusal.code === "unauthorized") this.onEnded(new Said("Your key has been revoked. Sign in with another."));
    return refusal;
  }

  // Gives the reply of /readyz, which takes no key.
  async readiness() {
    const reply = await fetch("readyz", { signal: AbortSignal.timeout(30_000) }).catch(() => null);
    const answer = await reply?.json().catch(() => null);
    if (!reply?.ok || !answer) throw new Refusal({}, answer?.detail);
    return answer;
  }

  async engineIds() {
    return (await this.all("engines")).map((engine) => engine.id);
  }
}
