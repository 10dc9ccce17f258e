import { path } from "../api.js";
import { ask, tell } from "../dialogs.js";
import { badge, button, count, el, field, quiet, row, theirs } from "../dom.js";
import { Said } from "../words.js";
import { invite, shareKiosk } from "./links.js";
import { changeLiveness, livenessField, livenessOf, lockOutEnder } from "./liveness.js";
import { action, filled, heading, listing, requireId, small } from "./parts.js";

const percent = (share) => share.toLocaleString([], { style: "percent", maximumSignificantDigits: 2 });

function errorRates(engine) {
  if (engine.link) return small("The vendor matches by itself");
  if (engine.expected_false_match_rate == null) return badge("warn", "Unknown");
  return [
    el("div", {}, `${percent(engine.expected_false_match_rate)} of strangers pass`),
    engine.expected_false_non_match_rate != null &&
      el("div", {}, `Up to ${percent(engine.expected_false_non_match_rate)} of members fail`),
  ];
}

function state(engine) {
  const busy =
    (engine.moving_to && "Changing model") || (engine.rotating && "Rotating") || (engine.pending_jobs && "Tidying");
  const warning = engine.better_model ? `Move to ${engine.better_model}` : "Warning";
  const mark = engine.warnings.length ? badge("warn", warning) : badge("good", busy || "Ready");
  return [mark, engine.warnings.map((warning) => small(warning))];
}

const wording = ({ purpose, notice } = {}) => [
  field("Purpose", { name: "purpose", value: purpose, maxlength: 256, placeholder: "Face authentication" }),
  field(
    "Notice that people read before they opt in",
    { name: "notice", rows: 6, maxlength: 10000 },
    "textarea",
    notice,
  ),
];

const plain = (notice) => notice?.replaceAll("\r\n", "\n").trim() || null;
const nextVersion = (version) => (/^\d*$/.test(version ?? "") ? String(Number(version) + 1) : new Date().toISOString());

export function engines(api) {
  function reword(engine) {
    const effect = quiet(
      "A changed notice gets a new version. Those who have opted in keep the terms that they agreed to.",
    );
    ask(`The notice of ${engine.id}`, [wording(engine), effect], "Save", async (data) => {
      const { purpose = engine.purpose, notice = "" } = filled(data, "purpose", "notice");
      const now = await api.get(path`engines/${engine.id}`);
      const [shown, stored, typed] = [engine.notice, now.notice, notice].map(plain);
      if (![shown, typed].includes(stored) || ![engine.purpose, purpose].includes(now.purpose)) {
        await list.reload();
        throw new Said("Someone else has changed this meanwhile. Cancel, and open it again to read theirs.");
      }
      const changed = typed !== stored && { notice: typed, notice_version: nextVersion(now.notice_version) };
      await api.send("PATCH", path`engines/${engine.id}`, { purpose, ...changed }).finally(list.reload);
    });
  }

  function remove({ id, people }) {
    const consequence = [
      el(
        "p",
        {},
        "This erases the faces and consents of ",
        count(people, "person", "people"),
        " at ",
        theirs(id),
        ", and deletes its doors and cameras.",
      ),
      el("p", {}, "It cannot be undone, and the id can never be used again. People stay registered elsewhere."),
      field("To go on, type the engine's id", { name: "id", required: true, autocapitalize: "none" }),
    ];
    async function erase(data) {
      if (data.get("id").trim() !== id) throw new Said("That is not this engine's id. Nothing was deleted.");
      const receipt = await api.send("DELETE", path`engines/${id}`);
      return () => (location.hash = `erasures?id=${receipt.id}`);
    }
    ask("Delete this engine?", consequence, "Delete for good", erase, "danger");
  }

  const managing = (e) => [
    button("Notice", () => reword(e), "small"),
    button("Liveness", () => changeLiveness(api, e, list.reload), "small"),
    !e.link && !e.verify_only && action("Kiosk", () => shareKiosk(api, e.id)),
    button("Delete", () => remove(e), "small danger"),
  ];
  const columns = {
    Engine: (e) => [el("strong", {}, theirs(e.id)), small(theirs(e.purpose)), small(e.model)],
    Size: (e) => [count(e.people, "person", "people"), !e.link && small(count(e.templates, "template"))],
    Clusters: (e) =>
      !e.link && (e.cluster_count ? [String(e.cluster_count), small(`searches ${e.probe_clusters ?? "all"}`)] : "None"),
    Threshold: (e) => !e.link && [e.threshold.toFixed(3), small(`${e.verify_threshold.toFixed(3)} to verify`)],
    "Expected errors": errorRates,
    Liveness: livenessOf,
    State: state,
    "": (e) =>
      row(
        action("Invite", () => invite(api, e.id)),
        api.may("manage")
          ? managing(e)
          : button("Lock-outs", () => tell(`Lock-outs at ${e.id}`, lockOutEnder(api, e)), "small"),
      ),
  };
  const list = listing(
    api,
    "engines",
    columns,
    "No engines yet. An engine is one office, gym or shop, with its own gallery and key.",
  );
  const create = () =>
    ask(
      "New engine",
      [
        field("Id, such as office", { name: "id", required: true, maxlength: 64, autocapitalize: "none" }),
        wording(),
        livenessField(),
      ],
      "Create",
      async (data) => {
        const given = filled(data, "id", "purpose", "notice", "liveness");
        requireId(given.id);
        return api.create("engines", { ...given, notice_version: given.notice && "1" }).finally(list.reload);
      },
    );
  const caveat =
    "Error rates are for one attempt and one enrolled photo, from the model's calibration. Members fail far less often when they face the camera.";
  return [heading("Engines", api.may("admin") && button("New engine", create, "primary")), list, small(caveat)];
}
