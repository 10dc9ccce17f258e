import time

import numpy as np
import psutil
import pytest

from tests.support.calls import matched
from tests.support.photos import ADMIRAL
from tests.support.production import production
from tests.support.traffic import flowing
from veilface_tools.embedded.deployment import SERVICES


def test_memory_and_file_descriptors_stay_flat(request, tmp_path, postgres, model_dir, record_property):
    minutes = request.config.getoption("--soak") or pytest.skip("run with --soak 20")
    with production(tmp_path / "data", postgres, VEILFACE_MODEL_DIR=model_dir) as stack:
        photos, readings = stack.new_engine(), []
        processes = [psutil.Process(stack.pid(name)) for name in SERVICES]
        with flowing(stack, stack.new_engine(), workers=2, pause=1) as traffic:
            end = time.monotonic() + 60 * minutes
            while time.monotonic() < end:
                person = stack.client.enroll(ADMIRAL, engines=[photos], name="Grace")
                assert matched(stack.client.identify(photos, ADMIRAL)) == person.id
                stack.client.export(person.id)
                stack.client.erase(person.id)
                time.sleep(4)
                readings.append([(process.memory_info().rss >> 20, process.num_fds()) for process in processes])
        traffic.check_everyone()
    # The first quarter is warming up.
    _, early, _, late = (np.median(part, axis=0) for part in np.array_split(np.array(readings), 4))
    report = [
        f"{name} {a[0]:.0f} to {b[0]:.0f} MB, {a[1]:.0f} to {b[1]:.0f} files"
        for name, a, b in zip(SERVICES, early, late, strict=True)
    ]
    record_property("soak", f"{sum(traffic.statuses.values()) + 4 * len(readings):,} requests. {'; '.join(report)}.")
    assert set(traffic.statuses) <= {200, 201}
    assert (late <= early * [1.05, 1] + [5, 4]).all()
