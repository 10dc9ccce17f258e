"""Using a page as a person does: by what things are called, and with the keyboard."""

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)><b>&amp;\"'"


def press(scope, name, role="button"):
    control = scope.get_by_role(role, name=name, exact=True)
    control.press("Enter")
    return control


def sees(scope, text):
    expect(scope.get_by_text(text).first).to_be_visible()


def upload(page, photo):
    with page.expect_file_chooser() as chooser:
        press(page, "Upload a photo")
    chooser.value.set_files({"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": photo})


def send(page, photo, label):
    upload(page, photo)
    press(page, label)


def invitation(stack, *engines):
    return f"{stack.url}/enrol#invitation={stack.client.invite(engines).key}"


def own_page(stack, person, engines=None):
    return f"{stack.url}/enrol#token={stack.client.create_token(person, engines).key}"


def kiosk(stack, engine, door=None):
    return f"{stack.url}/kiosk#key={stack.client.create_key(['identify'], [engine], door=door).key}"


def sign_in(page, key):
    page.get_by_label("Your key").fill(key)
    page.keyboard.press("Enter")
    return page
