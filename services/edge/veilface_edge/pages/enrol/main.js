import { Api } from "../api.js";
import { confirmLoss } from "../dialogs.js";
import { button, el, fill, nameThePage, note, row, show } from "../dom.js";
import { remembered, stored, takeFromLink } from "../secrets.js";
import { messageOf, say } from "../words.js";
import { showInvitation } from "./invitation.js";
import { showManage, showReceipt } from "./manage.js";

const token = remembered("token");
const invitation = stored("sessionStorage", "invitation");
// The end of the invitation that the token came from, so that opening that link again comes straight here.
const origin = remembered("origin");
const link = takeFromLink();

function offerSignOut(warning) {
  const leave = async () => (await origin.forget(), await token.forget(), location.reload());
  const confirm = () => confirmLoss(say("enrol.signOutTitle"), say(warning), say("enrol.signOut"), leave);
  fill(document.querySelector("#account"), button(say("enrol.signOut"), confirm, "small"));
}

// Also whenever the page finds that the person has been erased, or their link withdrawn, from anywhere.
async function manage(key, ...notes) {
  const api = new Api(key);
  try {
    await api.get("people/me");
    showManage(api, key, notes, () => manage(key).catch(fail));
    offerSignOut("enrol.signOutRegistered");
  } catch (refusal) {
    const receipt = refusal.code === "not_found" && (await api.all("erasures")).find((r) => r.erased === "person");
    if (!receipt) throw refusal;
    showReceipt(api, receipt);
    offerSignOut("enrol.signOutErased");
  }
  await token.set(key);
}

async function signedIn(invited, key, ...notes) {
  await Promise.all([token.set(key), origin.set(invited.slice(-8))]);
  invitation.forget();
  await manage(key, notes).catch(fail);
}

function fail(refusal) {
  const isFinal = ["unauthorized", "forbidden", "not_found"].includes(refusal.code);
  if (isFinal) invitation.forget();
  fill(document.querySelector("#account"));
  show(
    el("h1", {}, say(isFinal ? "enrol.deadLink" : "enrol.wentWrong")),
    note("bad", isFinal ? say("enrol.deadLinkWhy") : messageOf(refusal)),
    !isFinal && row(button(say("tryAgain"), () => start().catch(fail), "primary")),
  );
}

function askToReplace(key) {
  show(
    el("h1", {}, say("enrol.replaceTitle")),
    note("warn", say("enrol.replaceWarning")),
    row(
      button(say("enrol.replace"), () => manage(key).then(origin.forget).catch(fail), "primary"),
      button(say("enrol.stay"), () => location.reload()),
    ),
  );
}

async function start() {
  const [known, given] = [await token.get(), link.get("token")];
  if (given) invitation.forget();
  const invited = given ? null : (link.get("invitation") ?? invitation.get());
  const isOwn = known && invited && invited.slice(-8) === (await origin.get());
  if (invited && !isOwn) {
    invitation.set(invited);
    const warning = known && note("warn", say("enrol.replaceWarning"));
    await showInvitation(new Api(invited), warning, (...how) => signedIn(invited, ...how), fail);
  } else if (known && given && known !== given) {
    askToReplace(given);
  } else if (given ?? known) {
    await manage(given ?? known);
  } else {
    show(el("h1", {}, say("enrol.needInvitation")), el("p", {}, say("enrol.openLink")));
  }
}

nameThePage(say("enrol.title"));
start().catch(fail);
