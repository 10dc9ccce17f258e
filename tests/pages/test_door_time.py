"""How long someone stands at a kiosk before its door's relay hears. It prints the time, and holds it to no bound."""

import threading
import time
from statistics import median

import pytest

from examples.vendor import server_for
from tests.pages.test_liveness import HEAD, IDLE, WELCOME, camera
from tests.support.heads import needs_heads, views
from tests.support.pages import kiosk, sees
from tests.support.stack import running
from tests.support.vendor import WEBHOOKS

# How long the room has been empty. The short ones find the kiosk still asking about the last change.
GAPS_MS = range(200, 2200, 200)


@pytest.mark.slow
@needs_heads
def test_the_time_from_a_face_in_the_camera_to_the_relays_request(tmp_path, model_dir, device, tell):
    """Real processes and the default, passive liveness."""
    arrivals, appearances = [], []
    with (
        running(tmp_path / "data", VEILFACE_MODEL_DIR=model_dir, **WEBHOOKS) as stack,
        server_for(lambda body, headers: arrivals.append(time.time()) or 204, 0) as relay,
    ):
        threading.Thread(target=relay.serve_forever, args=[0.05], daemon=True).start()
        engine, url = stack.new_engine(), f"http://127.0.0.1:{relay.server_address[1]}/"
        stack.client.enroll(views(HEAD)["front"], engines=[engine], name="Member")
        stack.client.create_door("front", engine, actions=[{"type": "http", "url": url}])
        page = device(kiosk(stack, engine, "front"), "desktop", script=camera())
        sees(page, IDLE)
        with page.expect_response("**/identify"):
            page.evaluate("show('empty')")
        for gap in GAPS_MS:
            page.wait_for_timeout(gap)
            appearances.append(page.evaluate("(now = Date.now(), show('in the room'), now)") / 1000)
            sees(page, WELCOME)
            page.evaluate("show('empty')")
            sees(page, IDLE)
        relay.shutdown()
    assert len(arrivals) == len(GAPS_MS)
    times = [round(1000 * (arrived - appeared)) for appeared, arrived in zip(appearances, arrivals, strict=True)]
    tell(f"From a face to the relay's request: median {median(times):.0f} ms, worst {max(times)} ms, of {times}")
