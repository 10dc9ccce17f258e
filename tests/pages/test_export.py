"""A person's export, opened as a file would be."""

from tests.support.access import faults_of
from tests.support.photos import ADMIRAL
from tests.support.stack import on_one_database


@on_one_database
def test_the_page_is_accessible_fits_a_phone_and_shows_its_photo_offline(stack, device, look):
    engine = stack.new_engine(liveness="off", notice="We use your face to open the door.")
    person = stack.client.enroll(ADMIRAL, engines=[engine], name="Grace Hopper", attributes={"note": "x" * 200})
    stack.client.identify(engine, ADMIRAL)
    page = device("data:text/html,", offline=True)
    page.set_content(stack.client.export_page(person.id).decode())
    assert page.get_by_alt_text("Photo 1 of you").evaluate("image => image.naturalWidth") > 100
    assert faults_of(page) == []
    look(page, "enrol-export")
