import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.photos import ADMIRAL


@pytest.mark.slow("postgresql")
def test_schemathesis_finds_no_server_error(stack, engine, tmp_path, thorough):
    """Most requests name a real engine and person, or they would all end at a 404."""
    person = stack.client.enroll(ADMIRAL, engines=[engine])
    key = stack.client.create_key(["admin"]).key
    (tmp_path / "schemathesis.toml").write_text(
        f"""
        [dictionaries]
        engines = {{ values = ["{engine}"] }}
        people = {{ values = ["{person.id}"] }}
        [parameters]
        "path.engine_id" = {{ dictionary = "engines", probability = 0.8 }}
        "path.person_id" = {{ dictionary = "people", probability = 0.8 }}
        """
    )
    options = "--checks not_a_server_error --seed 1 --no-color"
    options += " --phases coverage,fuzzing --max-examples 15" if thorough else " --phases fuzzing --max-examples 4"
    # It would find the keys that it is using, and revoke them.
    options += " --exclude-operation-id revoke_key_v1_keys__key_id__delete --generation-database none"
    options += " --exclude-path-regex encryption-keys/|/decisions$"  # Other tests share these; that never ends.
    command = [Path(sys.executable).with_name("st"), "run", f"{stack.url}/openapi.json", *options.split()]
    done = subprocess.run(
        [*command, "-H", f"Authorization: Bearer {key}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-5000:]
    assert "passed" in done.stdout
