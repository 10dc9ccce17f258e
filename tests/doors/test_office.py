"""docs/office.md, as it is written but for the relay's address. Its comments are what it must print."""

import re
import sys
from pathlib import Path

from tests.support.relay import PASSWORD
from tests.support.threads import threaded
from tests.support.walkthrough import as_reader

PAGE = Path(__file__).parents[2] / "docs/office.md"
RELAY = "192.168.10.20"


def test_the_page_takes_an_office_from_nothing_to_an_opened_door(tmp_path, relay, model_dir):
    start, *steps = re.findall(r"(?s)```sh\n(.*?)```", PAGE.read_text())
    setting = re.fullmatch(rf"(\w+)={RELAY} make up\n", start)[1]  # Which installs, and then runs `veilface up`.
    program = "".join(steps).replace(f"http://{RELAY}", relay.url)
    assert "192.168" not in program
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "relay.password").write_text(f"{PASSWORD}\n")
    with threaded(tmp_path / "veilface-data", **{setting: "127.0.0.1"}) as stack:
        printed = as_reader(stack, tmp_path, "bash", "-eo", "pipefail", "-c", f"unset VEILFACE_API_KEY\n{program}")
    promised = [re.escape(line).replace("…", ".+") for line in re.findall(r"(?m)^# (.*)", program)]
    assert re.fullmatch("\n".join(promised), "\n".join(printed)), printed
    assert [request.path for request in relay.requests()] == ["/rpc/Switch.Set?id=0&on=true&toggle_after=5"] * 2
