"""Real rooms against their later frames, and against pictures. This gives the figures in docs/liveness.md."""

from itertools import groupby

import pytest

from tests.edge.test_scene import SIZE, glimpse, shown
from tests.support.photos import opened, public_data
from tests.support.rooms import captures, lit

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("every_set")]


def test_a_room_is_known_again_and_no_picture_passes_for_it(lfw, tell):
    names = sorted(path.stem.rpartition("_")[0] for path in public_data("webcam/live").glob("*/*.jpg"))
    sittings = [captures(name) for name, _ in groupby(names)]
    pictures = [glimpse(opened(paths[0].read_bytes()).resize(SIZE)) for paths in list(lfw.values())[::15]]
    firsts = [glimpse(sitting[0]) for sitting in sittings]

    def known(first, later):
        return shown((first, 1), (later, 1))[1][0]

    shares = {}
    for gain in (1, 0.2, 1.6):
        seen = [known(first, lit(each, gain)) for first, s in zip(firsts, sittings, strict=True) for each in s[1::2]]
        shares[gain] = sum(seen) / len(seen)
        tell(f"scene known at {gain} of the light: {sum(seen)} of {len(seen)} frames, in {len(sittings)} sittings")
    passing = [known(first, picture) for first in firsts for picture in pictures]
    tell(f"pictures that pass for a room: {sum(passing)} of {len(passing)}")
    assert not any(passing)
    assert min(shares.values()) > 0.7
