"""The sender waits for a camera that is starting, and stops only for what waiting cannot mend."""

import pytest

from tests.camera.test_certificates import started
from tests.support.motion_jpeg import http_camera
from tests.support.servers import free_port
from tests.support.stack import eventually, no_outside_calls
from veilface.camera.capture import Capture
from veilface.camera.trust import Trust
from veilface.errors import Explained


def test_a_camera_that_is_starting_is_waited_for_and_no_proxy_is_asked(monkeypatch):
    port, reports = free_port(), []
    with no_outside_calls() as proxies:
        monkeypatch.setenv("http_proxy", proxies["http_proxy"])
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with started(Capture(f"HTTP://door:hunter2@127.0.0.1:{port}/live", reports.append, Trust())) as capture:
            eventually(lambda: reports)
            with http_camera(port, [503]):
                assert capture.take(30)[0].width == 64
    assert "refused" in reports[0]
    assert "hunter2" not in "".join(reports)


@pytest.mark.parametrize("status", [401, 404])
def test_a_wrong_password_or_path_stops_it(status):
    with (
        http_camera(statuses=[status] * 9) as (url, _),
        started(Capture(url, print, Trust())) as capture,
        pytest.raises(Explained, match=str(status)),
    ):
        capture.take(30)


def test_another_kind_of_address_is_not_taken_for_a_file():
    with pytest.raises(Explained, match="must start with"):
        Capture("rtmp://127.0.0.1/live", print, Trust())
