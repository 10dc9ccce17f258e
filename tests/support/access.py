"""Using a page with no pointer, and checking what each state of it is like to read and to touch."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support.pages import sees
from tests.support.servers import missing

AXE = Path(__file__).parents[2] / ".cache/axe/node_modules/axe-core/axe.min.js"

_SERIOUS = """async (options) => {
  const {violations} = await axe.run({...options, resultTypes: ["violations"], preload: false, selectors: false});
  return violations.flatMap(({id, nodes}) => nodes
    .filter(({impact}) => ["serious", "critical"].includes(impact))
    .map(({html, failureSummary}) => `${id}: ${html} ${failureSummary}`));
}"""

_TOO_LOW = """() => [...document.querySelectorAll("button, a.button, nav a, label:has([type=checkbox]), summary")]
  .filter((control) => control.checkVisibility() && control.getBoundingClientRect().height < 43.99)
  .map((control) => `${control.getBoundingClientRect().height} px high: ${control.outerHTML}`)"""

# Gives the key that leads towards `target`, and what is wrong with where the focus is now.
_STEP = """(target) => {
  const focused = document.activeElement;
  const {outlineStyle, outlineWidth} = getComputedStyle(focused);
  const {top, bottom, height} = focused.getBoundingClientRect();
  const isAfter = focused.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_FOLLOWING;
  const isSeen = outlineStyle !== "none" && parseFloat(outlineWidth) >= 2 && height && bottom > 0 && top < innerHeight;
  const key = focused === target ? null : isAfter ? "Tab" : "Shift+Tab";
  return [key, isSeen ? null : focused.cloneNode().outerHTML];
}"""


def faults_of(page):
    """Only colours differ in the dark."""
    if not page.evaluate("'axe' in window"):
        source = AXE.read_text() if AXE.exists() else missing("axe-core")
        # With a timer of its own, since a test may have stopped the page's clock.
        page.evaluate(f"((setTimeout) => {{ {source}\n}})((work, delay) => scheduler.postTask(work, {{ delay }}))")
    page.emulate_media(color_scheme="dark")
    dark = page.evaluate(_SERIOUS, {"runOnly": ["color-contrast", "link-in-text-block"]})
    page.emulate_media(color_scheme="light")
    return [f"dark, {fault}" for fault in dark] + page.evaluate(_SERIOUS, {}) + page.evaluate(_TOO_LOW)


class Keyboard:
    """It never clicks, and never puts the focus anywhere but by Tab. What it finds wrong goes into `faults`."""

    def __init__(self, page, faults):
        self.page, self._faults = page, faults

    @property
    def scope(self):
        return self.page.locator("dialog[open], body:not(:has(dialog[open]))")

    def reach(self, control):
        expect(control).to_be_visible()
        for step in range(60):
            key, unseen = control.evaluate(_STEP)
            # A new screen's focus starts on the screen itself, which has no ring.
            assert not unseen or (key and not step), f"the focus cannot be seen on {unseen}"
            if not key:
                return control
            self.page.keyboard.press(key)
        raise AssertionError(f"Tab does not lead to {control}")

    def press(self, name, role="button", key="Enter", within=None):
        self.has_focus()
        control = self.reach((within or self.scope).get_by_role(role, name=name, exact=role != "checkbox").first)
        self.page.keyboard.press(key)
        return control

    def type(self, label, text):
        self.reach(self.scope.get_by_label(label))
        self.page.keyboard.insert_text(text)

    def upload(self, photo):
        with self.page.expect_file_chooser() as chooser:
            self.press("Upload a photo")
        chooser.value.set_files({"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": photo})

    def escape(self):
        self.page.keyboard.press("Escape")
        expect(self.page.locator("dialog")).to_have_count(0)

    def has_focus(self):
        expect(self.page.locator("body :focus"), "the focus is lost").to_have_count(1, timeout=10_000)

    def inspect(self, text):
        """The state that shows `text`, once all of it has come."""
        sees(self.scope, text)
        if "Loading" not in text:
            expect(self.scope.locator(".loading")).to_have_count(0)
            self.has_focus()
        self._faults += [f"{text}: {fault}" for fault in faults_of(self.page)]
        sees(self.scope, text)
