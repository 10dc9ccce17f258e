"""What a person's page and a kiosk say: only words that were written for them, in the browser's language."""

import ast
import re
from pathlib import Path
from typing import get_args

import pytest
from playwright.sync_api import expect

import veilface_auth
import veilface_edge
from tests.support.pages import invitation, kiosk, press, sees, send, upload
from tests.support.photos import ADMIRAL
from tests.support.stack import on_one_database
from veilface import faces
from veilface.errors import STATUS
from veilface.faces.samples import altered
from veilface.runtime import web
from veilface_auth.model.door import Refusal

pytestmark = on_one_database

PAGES = Path(veilface_edge.__file__).with_name("pages")
SCRIPTS = [*PAGES.glob("*.js"), *PAGES.glob("enrol/*.js"), *PAGES.glob("kiosk/*.js")]
SOURCE = "\n".join(re.sub(r"(^|\s)// .*", "", script.read_text()) for script in SCRIPTS)
STRINGS = {quoted or template for quoted, template in re.findall(r'"([^"\n]*)"|`([^`]*)`', SOURCE)}
MARKER = "FOR-PROGRAMMERS"

# These need no words of their own. Neither page can cause them, or they get the general words, or their code's.
PLAIN_CODES = {"method_not_allowed", "invalid_embedding", "erased", "internal"}
PLAIN_REASONS = {"locked_out", "key_limit", "damaged_photo", "keys_do_not_open"}
PLAIN_REASONS |= {"merged", "details_differ", "too_many_photos", "dismissed", "not_compared"}
PLAIN_REASONS |= {"consent_lapsed", "engine_deleted"}
# Each of these leads to a screen or a state, and not to a message.
ACTED_ON = {"invitation_used", "too_many_tries", "held"}
FROM_A_PROXY = {413: "proxy_limit", 502: "proxy_alone", 504: "proxy_timeout"}


@pytest.fixture(scope="module")
def words(stack, browser):
    page = browser.new_page()
    page.goto(f"{stack.url}/enrol")
    load = "file => import(`./pages/words/${file}`).then((module) => module.default)"
    files = {file.stem: page.evaluate(load, file.name) for file in PAGES.glob("words/*.js")}
    page.close()
    return files


def reasons():
    """Of each refusal that auth, edge and the reading of faces raise."""
    for package in (veilface_auth, veilface_edge, faces, web):
        trees = [ast.parse(file.read_text()) for file in Path(package.__file__).parent.rglob("*.py")]
        nodes = [node for tree in trees for node in ast.walk(tree)]
        assigned = (node for node in nodes if isinstance(node, ast.Assign))
        constants = {ast.unparse(node.targets[0]): node.value for node in assigned}
        for node in nodes:
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "Problem" and len(node.args) > 2:
                reason = constants.get(ast.unparse(node.args[2]).rpartition(".")[2], node.args[2])
                if isinstance(reason, ast.Constant) and reason.value:
                    yield reason.value


def test_each_language_has_the_same_entries_and_they_are_all_that_the_pages_say(words):
    def shape(entry):
        forms = entry.values() if isinstance(entry, dict) else [entry]
        return {frozenset(re.findall(r"\{(\w+)\}", form)) for form in forms}

    english = words["en"]
    assert set(words) == {"en", "es"}
    for file in words.values():
        assert {name: shape(file[name]) for name in file} == {name: shape(english[name]) for name in english}
    assert [name for name in english if english[name] == words["es"][name]] == []

    named = set(re.findall(r'say\("([^"]+)"', SOURCE)) | {s for s in STRINGS if re.fullmatch(r"[a-z]+\.[\w.]+", s)}
    assert named - set(english) == set()
    met = set(STATUS) | set(reasons()) | set(FROM_A_PROXY.values())
    assert {name for name in met if f"refusal.{name}" not in english} - PLAIN_CODES - PLAIN_REASONS == ACTED_ON
    made = {
        "refusal": met,
        "notice": ["no_template", "photo_left_out"],
        "camera": ["NotAllowedError", "NotFoundError", "NotReadableError"],
        "places": ["on", "off", "waiting", "unknown"],
        "places.told": ["name", "external_id", "attributes"],
        "access": ["suspended", "not_started", "expired"],
        "kiosk.denied": ["suspended", "not_started", "expired", *get_args(Refusal)],
        "receipt": ["unsearchable", "purged", "shredded"],
    }
    assert all(any(string.startswith(f"{prefix}.${{") for string in STRINGS) for prefix in made)
    made = {f"{prefix}.{name}" for prefix, names in made.items() for name in names}
    assert set(english) - STRINGS - made == set()
    assert {name for name in made - set(english) if not name.startswith("refusal.")} == set()

    classes = set(re.findall(r'class: "([^"]+)"', SOURCE))
    prose = {s for s in STRINGS - classes if re.search(r"(?<![\w-])[A-Z][a-z]+(?![\w-])|[a-z] [a-z]", s)}
    assert prose <= {"${title} · Veilface", "Bearer ${value}", "Bearer ${this.#key}"}
    for page in ("enrol", "kiosk"):
        markup = re.sub("<noscript>.*</noscript>", "", (PAGES / page / "index.html").read_text())
        assert set(re.sub("<[^>]*>", " ", markup).split()) == {"Veilface"}


def test_a_proxy_s_own_page_is_explained(stack, engine, device, words):
    phone, statuses = device(invitation(stack, engine)), reversed(FROM_A_PROXY)
    upload(phone, ADMIRAL)
    phone.route("**/v1/people", lambda route: route.fulfill(status=next(statuses), body="<html>nginx</html>"))
    for reason in reversed(FROM_A_PROXY.values()):  # The last has the page ask for another photo.
        press(phone, "Register with this photo")
        sees(phone, words["en"][f"refusal.{reason}"])


def test_the_browser_chooses_the_language_and_a_translation_says_who_made_it(stack, engine, device, look, words):
    spanish = words["es"]
    assert "modelo" in spanish["translation"]
    phone = device(invitation(stack, engine), locale="es-MX")
    sees(phone, spanish["register.title"])
    phone.locator("[type=file]").set_input_files({"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": ADMIRAL})
    press(phone, spanish["register.send"])
    press(phone, engine, "switch")
    sees(phone, spanish["places.nowOn"])
    look(phone, "enrol-spanish")
    door = device(kiosk(stack, engine), camera=False, locale="es")
    sees(door, spanish["camera.NotAllowedError"])
    look(door, "kiosk-spanish")
    for page, language in ((phone, "es-MX"), (door, "es")):
        sees(page, spanish["translation"])
        assert page.locator("html").get_attribute("lang") == language
    other = device(f"{stack.url}/enrol", locale="ja")
    sees(other, "You need an invitation")
    assert (other.locator("html").get_attribute("lang"), other.locator("footer").count()) == ("en", 0)


# Goes through `steps` once for each refusal, and gives those of the `sought` texts that were ever in the page. It runs
# in the page, which it restarts only when it must and with each reading fetched once: hundreds of loads take minutes.
SWEEP = """async ({ link, request, steps, problems, sought }) => {
  window.real ??= { fetch, replies: {}, loads: 0 };
  document.documentElement.hidden = true; // Drawing it would take most of the time.
  const tick = () => new Promise((resolve) => setTimeout(resolve));
  async function until(check) {
    for (const end = Date.now() + 30_000; !check(); await tick())
      if (Date.now() > end) throw new Error(`${request}: ${check} in ${document.body.textContent}`);
    return check();
  }
  const all = (selector) => [...document.querySelectorAll(selector)];
  const button = (name) => all("button").findLast((each) => each.textContent === name);
  const found = new Set();
  const observer = new MutationObserver(() => {
    const shown = document.body.outerHTML;
    sought.forEach((text) => shown.includes(text) && found.add(text));
  });
  observer.observe(document.body, { subtree: true, childList: true, attributes: true });
  let hasEnded = true;
  for (const problem of problems) {
    let isMet = false;
    window.fetch = async (url, options) => {
      const asked = `${options.method} ${url.split("?")[0]}`;
      if (new RegExp(`^${request}$`).test(asked)) {
        isMet = true;
        return Response.json(problem, { status: problem.status });
      }
      if (url.startsWith("remembered")) return new Response("");
      const read = async (reply) => [await reply.text(), { status: reply.status }];
      const name = asked + options.headers.Authorization;
      return new Response(...(await (real.replies[name] ??= real.fetch.call(window, url, options).then(read))));
    };
    all("dialog").forEach((dialog) => dialog.remove());
    if (hasEnded || !(steps.length || button("Try again"))) {
      [localStorage, sessionStorage].forEach((storage) => storage.clear());
      history.replaceState(null, "", link);
      await import(`./pages${location.pathname}/main.js?${++real.loads}`);
    } else button(steps.length ? "Choose another" : "Try again")?.click();
    for (const step of steps) {
      if (step === "upload") {
        const [input, chosen] = [await until(() => all("[type=file]").at(-1)), new DataTransfer()];
        chosen.items.add(new File(["any"], "photo.jpg"));
        Object.assign(input, { files: chosen.files }).dispatchEvent(new Event("change"));
      } else (await until(() => button(step))).click();
    }
    await until(() => isMet);
    await tick();
    await until(() => !all(".loading, [aria-busy=true]").length && !document.body.textContent.includes("Checking"));
    hasEnded = [401, 403, 404].includes(problem.status);
  }
  await tick();
  observer.disconnect();
  return [...found];
}"""


def test_no_refusal_shows_its_detail(stack, engine, device, words):
    person, gone = (stack.client.enroll(ADMIRAL, engines=[engine]).id for _ in range(2))
    stack.client.add_photo(person, altered(ADMIRAL))
    offered = [engine, stack.new_engine()]
    own, erased = (f"#token={stack.client.create_token(each, offered).key}" for each in (person, gone))
    stack.client.erase(gone)
    new, used = (stack.client.invite([engine]).key for _ in range(2))
    stack.as_key(used).post("/v1/people", files={"image": ADMIRAL}).raise_for_status()
    new, used, key = f"#invitation={new}", f"#invitation={used}", kiosk(stack, stack.new_engine(liveness="off"))

    problems = [{"status": status, "code": code, "detail": MARKER, "title": MARKER} for code, status in STATUS.items()]
    problems += [{"status": 418, "code": MARKER, "reason": MARKER, "detail": MARKER}]
    phone, door = device(f"{stack.url}/enrol"), device(f"{stack.url}/kiosk", camera=False)
    sees(phone, "You need an invitation")
    sees(door, "Set up this kiosk")
    unanswered = words["en"]["refusal.unavailable"]
    for page, link, request, steps, expected in [
        (phone, new, "GET v1/offers", [], unanswered),
        (phone, new, "POST v1/people", ["upload", "Register with this photo"], unanswered),
        (phone, used, "POST v1/sign-in", ["upload", "Open my page"], unanswered),
        (phone, own, "GET v1/people/me", [], unanswered),
        (phone, own, "GET v1/offers", [], unanswered),
        (phone, own, "GET v1/people/me/history", [], unanswered),
        (phone, own, "GET v1/people/me/photos/.*", [], "Cannot be shown"),
        (phone, own, "PUT v1/people/me/consents/.*", ["Off"], unanswered),
        (phone, own, "DELETE v1/people/me/consents/.*", ["On"], unanswered),
        (phone, own, "POST v1/people/me/photos", ["Add a photo", "upload", "Add this photo"], unanswered),
        (phone, own, "DELETE v1/people/me/photos/.*", ["Remove", "Remove"], unanswered),
        (phone, own, "GET v1/people/me/export/page", ["Download my data"], unanswered),
        (phone, own, "PATCH v1/people/me", ["Correct my name", "Save"], unanswered),
        (phone, own, "DELETE v1/people/me", ["Erase me", "Erase everything"], unanswered),
        (phone, own, "DELETE remembered/.*", ["Sign out", "Sign out"], unanswered),
        (phone, erased, "GET v1/erasures", [], unanswered),
        (phone, erased, "GET v1/erasures/.*", [], unanswered),
        (door, key, "POST v1/engines/.*/identify", ["upload"], "Out of service"),
        (door, key, "GET v1/engines/[^/]*", [], "Out of service"),
        (door, key, "GET v1/whoami", [], "Out of service"),
    ]:
        sought = [expected, MARKER, "undefined", "[object"]
        given = {"link": link, "request": request, "steps": steps, "problems": problems, "sought": sought}
        assert page.evaluate(SWEEP, given) == [expected], request


def test_no_notice_shows_its_detail(stack, engine, device):
    def with_notices(route):
        if route.request.method == "GET":
            return route.fallback()
        notices = [{"code": code, "detail": MARKER} for code in ("no_template", "photo_left_out", "held", MARKER)]
        return route.fulfill(json=route.fetch().json() | {"notices": notices})

    phone = device(invitation(stack, engine))
    phone.route("**/v1/**", with_notices)
    send(phone, ADMIRAL, "Register with this photo")
    press(phone, engine, "switch")
    sees(phone, "has no photo of you yet")
    sees(phone, "could not be used at this place")
    press(phone, "Add a photo")
    send(phone, altered(ADMIRAL), "Add this photo")
    expect(phone.get_by_role("dialog")).to_have_count(0)
    assert MARKER not in phone.content()
