import { badge, count, el, empty, row } from "../dom.js";
import { live } from "../live.js";
import { code, heading, table } from "./parts.js";

const TARGET_MS = 3000;
const LEVELS = { ok: ["good", "Well"], warning: ["warn", "Warning"] };

const ms = (value) => `${Math.round(value).toLocaleString()} ms`;
// Only Veilface's own word shows that a service is failing.
const failed = (name) => (refusal) =>
  refusal.isOutage ? [{ name, level: "failure", detail: refusal.message }] : Promise.reject(refusal);

function services({ models, liveness }) {
  const detail = models.length ? `Face models: ${models.join(", ")}.` : "No face model is installed.";
  const lack = models.length && !liveness ? " The liveness model is missing: run `veilface models pull liveness`." : "";
  const level = models.length && liveness ? "ok" : "warning";
  return [{ name: "services", level, detail: `All four answer. ${detail}${lack}` }];
}

function drawChecks(checks, isStale) {
  const columns = {
    Check: (c) => el("strong", {}, c.name),
    State: (c) => (isStale ? badge("warn", "Unknown") : badge(...(LEVELS[c.level] ?? ["bad", "Failing"]))),
    Detail: (c) => c.detail.split("`").map((part, index) => (index % 2 ? code(part) : part)),
  };
  return table(columns, checks.flat());
}

function drawTimings({ decisions, stages }) {
  if (!decisions) return empty("This edge has given no decision since it started.");
  const total = stages.find(({ stage }) => stage === "total");
  const columns = {
    Stage: (s) => (s === total ? el("strong", {}, "total") : s.stage),
    Median: (s) => ms(s.p50_ms),
    "95th percentile": (s) => ms(s.p95_ms),
    "Of the 3 s": (s) =>
      el("meter", { max: TARGET_MS, value: s.p95_ms, "aria-label": `${s.stage}, as a share of 3 s` }),
  };
  const isWithin = total.p95_ms <= TARGET_MS;
  const verdict = isWithin ? badge("good", "Within the 3 s target") : badge("bad", "Over the 3 s target");
  const summary = `Of the last ${count(decisions, "decision")}, for requests and cameras, 95 % took ${ms(total.p95_ms)} or less inside edge.`;
  return [row(verdict, summary), table(columns, stages)];
}

export function health(api) {
  const checks = () =>
    Promise.all([
      api.readiness().then(services, failed("services")),
      api.get("status").then((status) => status.checks, failed("other checks")),
    ]);
  const timings = () => api.get("timings");
  return [
    heading("Health"),
    live(checks, drawChecks),
    el("h2", {}, "Round trip, by stage"),
    live(timings, drawTimings),
  ];
}
