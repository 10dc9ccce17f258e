import pytest

from tests.accuracy import sets
from tests.support.photos import public_data


@pytest.fixture(scope="session")
def every_set(model_dir):
    if missing := [folder for folder in sets.FOLDERS.values() if not public_data(folder)]:
        pytest.skip(f"VEILFACE_TEST_DATA lacks {', '.join(missing)}")
