import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.stack import running

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_a_missed_target_fails_the_run_though_every_answer_is_right(model_dir, tmp_path):
    options = (
        f"--scenarios mixed --seconds 4 --people 200 --sizes 1 --p95 0.001 --model-dir {model_dir} --out {tmp_path}"
    )
    ran = subprocess.run(
        [sys.executable, "-m", "loadtests.run", *options.split()], cwd=ROOT, capture_output=True, text=True
    )
    assert ran.returncode == 1
    assert "identify, photo has a p95 of" in ran.stderr
    entries = list(csv.DictReader((tmp_path / "mixed_stats.csv").read_text().splitlines()))
    assert {"identify, photo", "enrol, photo"} <= {entry["Name"] for entry in entries}
    assert {entry["Failure Count"] for entry in entries} == {"0"}
    assert (tmp_path / "round-trip.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_paced_doors_are_counted_at_default_settings(model_dir, tmp_path):
    options = (
        f"--scenarios --sizes --entrances 2 --seconds 6 --people 20 --p95 99 --model-dir {model_dir} --out {tmp_path}"
    )
    ran = subprocess.run(
        [sys.executable, "-m", "loadtests.run", *options.split()], cwd=ROOT, capture_output=True, text=True
    )
    assert "2 doors with a person every five seconds" in ran.stdout, ran.stderr
    (entry, _) = csv.DictReader((tmp_path / "entrances-2_stats.csv").read_text().splitlines())
    assert 1 <= int(entry["Request Count"]) <= 4


@pytest.mark.slow
def test_a_wrong_answer_fails_the_run(model_dir, tmp_path):
    """The doors' people are erased behind Locust's back."""
    with running(tmp_path / "data", VEILFACE_MODEL_DIR=model_dir) as stack:
        options = f"-f loadtests/locustfile.py --headless -u 1 -t 5 --people 2 --p95 99 --host {stack.url} Door"
        environment = os.environ | {"VEILFACE_API_KEY": stack.data.admin_key.read_text()}
        command = [sys.executable, "-m", "locust", *options.split()]
        with subprocess.Popen(command, cwd=ROOT, env=environment, stderr=subprocess.PIPE, text=True) as locust:
            assert any("All users spawned" in line for line in locust.stderr)
            for person in list(stack.client.people()):
                stack.client.erase(person.id)
            assert "wrong answer" in locust.stderr.read()
        assert locust.returncode == 1
