import { badge, button, count, el, empty, loaded, row } from "../dom.js";
import { code, heading, table } from "./parts.js";

const TARGET_MS = 3000;
const LEVELS = { ok: ["good", "Well"], warning: ["warn", "Warning"] };

const ms = (value) => `${Math.round(value).toLocaleString()} ms`;

async function services() {
  const reply = await fetch("readyz").catch(() => null);
  const answer = (await reply?.json().catch(() => null)) ?? { detail: "Edge did not answer." };
  if (!reply?.ok) return { name: "services", level: "failure", detail: answer.detail };
  const models = answer.models.length ? `Face models: ${answer.models.join(", ")}.` : "No face model is installed.";
  return { name: "services", level: answer.models.length ? "ok" : "warning", detail: `All four answer. ${models}` };
}

export function health(api) {
  const checks = loaded(async () => {
    const unanswered = (refusal) => ({ checks: [{ name: "auth", level: "failure", detail: refusal.message }] });
    const [first, status] = await Promise.all([services(), api.get("status").catch(unanswered)]);
    const columns = {
      Check: (c) => el("strong", {}, c.name),
      State: (c) => badge(...(LEVELS[c.level] ?? ["bad", "Failing"])),
      Detail: (c) => c.detail.split("`").map((part, index) => (index % 2 ? code(part) : part)),
    };
    return table(columns, [first, ...status.checks]);
  });
  const timings = loaded(async () => {
    const { decisions, stages } = await api.get("timings");
    if (!decisions) return empty("This edge has given no decision since it started.");
    const total = stages.find(({ stage }) => stage === "total");
    const columns = {
      Stage: (s) => (s === total ? el("strong", {}, "total") : s.stage),
      Median: (s) => ms(s.p50_ms),
      "95th percentile": (s) => ms(s.p95_ms),
      "Of the 3 s": (s) =>
        el("meter", { max: TARGET_MS, value: s.p95_ms, "aria-label": `${s.stage}, as a share of 3 s` }),
    };
    const verdict =
      total.p95_ms <= TARGET_MS ? badge("good", "Within the 3 s target") : badge("bad", "Over the 3 s target");
    return [
      row(verdict, `Of the last ${count(decisions, "decision")}, 95 % took ${ms(total.p95_ms)} or less inside edge.`),
      table(columns, stages),
    ];
  });
  const refresh = button("Refresh", () => (checks.reload(), timings.reload()));
  return [heading("Health", refresh), checks, el("h2", {}, "Round trip, by stage"), timings];
}
