// Why someone who is recognised is not let in, for an operator.

const REASONS = {
  suspended: "Suspended",
  not_started: "Access not started",
  expired: "Access ended",
  no_rule: "No rule for them",
  outside_hours: "Outside their hours",
};

export const denial = (reason) => REASONS[reason] ?? "Denied";
