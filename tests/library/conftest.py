import pytest

from tests.support.build_models import publishers_files
from tests.support.hub import serving
from tests.support.servers import free_port


@pytest.fixture
def hub(model_dir, tmp_path, monkeypatch):
    """Every other host is behind a proxy that is not there."""
    with serving(publishers_files(model_dir)) as started:
        settings = {"HF_ENDPOINT": started.url + "/", "XDG_DATA_HOME": tmp_path, "no_proxy": "127.0.0.1"}
        for name, value in (settings | {"https_proxy": f"http://127.0.0.1:{free_port()}"}).items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.delenv("VEILFACE_MODEL_DIR", raising=False)
        monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
        monkeypatch.chdir(tmp_path)
        yield started
