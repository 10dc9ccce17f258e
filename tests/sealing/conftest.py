import os

import pytest

from veilface_gpucrypto.backends import cpu
from veilface_gpucrypto.backends.choice import choose
from veilface_gpucrypto.backends.cuda import CudaError


@pytest.fixture(scope="session")
def cuda():
    try:
        return choose("cuda")
    except CudaError as error:
        # A GPU that is there and gives wrong answers is a failure.
        absent = any(cause in str(error) for cause in ("No NVIDIA driver", "NO_DEVICE", "extra is not installed"))
        if absent and not os.environ.get("VEILFACE_TEST_REQUIRE_GPU"):
            pytest.skip(f"no GPU: {error}")
        raise


@pytest.fixture(scope="session", params=["portable", "avx2", "cuda"])
def backend(request):
    if request.param == "cuda":
        return request.getfixturevalue("cuda")
    if request.param not in cpu.supported():
        pytest.skip(f"this CPU has no {request.param}")
    return choose(request.param)
