"""What a deployment does when the models under it change."""

import json
import shutil
import sqlite3
from contextlib import closing
from unittest.mock import patch

import numpy as np
import pytest

from tests.support import poor
from tests.support.build_models import publishers_files
from tests.support.calls import matched, refusal
from tests.support.models import loaded
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened
from tests.support.stack import failed_start
from tests.support.threads import threaded
from veilface.client import ApiError
from veilface.faces.finding import find
from veilface.faces.samples import altered
from veilface.models.catalogue import KINDS, PUBLISHED
from veilface.models.manifest import ModelFolder
from veilface.runtime.timing import Stopwatch
from veilface_tools.models.adopt import adopt


def test_an_engine_refuses_other_weights_under_its_models_id_until_it_is_moved_to_them(model_dir, tmp_path):
    models, weights = tmp_path / "models", publishers_files(model_dir) / PUBLISHED["buffalo-s"].weights.name
    facenet = ModelFolder(shutil.copytree(model_dir / "facenet-casia", models / "facenet-casia"))
    adopt(weights, "own", "arcface", ModelFolder(model_dir / "sface"), models / "own")
    with threaded(tmp_path / "data", VEILFACE_MODEL_DIR=models) as stack:
        assert refusal(stack.http.post("/v1/engines", json={"id": "e", "model": "own"})) == (400, "invalid_request")
        assert "models pull sface" in stack.http.post("/v1/engines", json={"id": "e", "model": "sface"}).text
        engines = [stack.new_engine(model="own", threshold=1), stack.new_engine()]
        assert stack.client.engine(engines[1]).model == "facenet-casia"
        person = stack.client.enroll(ASTRONAUT, engines=engines).id
        answers = [matched(stack.client.identify(e, photo)) for e in engines for photo in (altered(ASTRONAUT), ADMIRAL)]
        assert answers == [person, None] * 2
    with closing(sqlite3.connect(stack.data.database)) as database, database:  # As a migration leaves it.
        database.execute("UPDATE engines SET model_fingerprints = NULL WHERE model = 'facenet-casia'")

    shutil.rmtree(models / "own")
    adopt(weights, "own", "arcface", facenet, models / "own")
    with threaded(tmp_path / "data", VEILFACE_MODEL_DIR=models) as stack:
        for path in (f"/v1/engines/{engines[0]}/identify", f"/v1/people?engines={engines[0]}"):
            reply = stack.http.post(path, content=ASTRONAUT)
            assert (refusal(reply), f"engines move {engines[0]} own" in reply.text) == ((503, "unavailable"), True)
        assert [check.level for check in stack.client.status().checks if check.name == "weights"] == ["failure"]
        assert list(stack.client.move_engine(engines[0], "own", threshold=1))[-1].done
        assert [matched(stack.client.identify(engine, altered(ASTRONAUT))) for engine in engines] == [person] * 2
    with closing(sqlite3.connect(stack.data.database)) as database:
        (bound,) = database.execute("SELECT model_fingerprints FROM engines WHERE model = 'facenet-casia'").fetchone()
    assert json.loads(bound) == facenet.manifest.fingerprints


@pytest.mark.slow
def test_a_model_of_the_wrong_kind_does_not_start(model_dir, tmp_path):
    ModelFolder(shutil.copytree(model_dir / "sface", tmp_path / "model")).rewrite(normalisation=KINDS["arcface"])
    assert "cannot tell people apart" in failed_start(tmp_path / "data", VEILFACE_MODEL_DIR=tmp_path / "model")


def test_doctor_says_how_to_get_a_missing_liveness_model(model_dir, tmp_path):
    folder = ModelFolder(shutil.copytree(model_dir / "sface", tmp_path / "model"))
    folder.rewrite(liveness=None)
    with threaded(tmp_path / "data", VEILFACE_MODEL_DIR=folder.path) as stack:
        checks = json.loads(stack.run("doctor", "--json").stdout)["checks"]
    (check,) = (check for check in checks if check["name"] == "liveness")
    assert (check["level"], "veilface models pull liveness" in check["detail"]) == ("warning", True)


def test_a_masked_photo_that_was_kept_earlier_is_listed_by_doctor_and_joins_no_further_engine(tmp_path):
    portrait = find(loaded("sface").detector, ADMIRAL, Stopwatch()).face
    masked = encoded(poor.masked(np.random.default_rng(1), opened(ADMIRAL), portrait))
    with threaded(tmp_path / "data") as stack:
        with patch("veilface.faces.likeness.check"):  # An edge that checks nothing stands in for an earlier release.
            covered, plain = (stack.client.enroll(photo).id for photo in (masked, ASTRONAUT))
            stack.client.enroll(ADMIRAL, keep_photo=False)
        checks = json.loads(stack.run("doctor", "--photos", "--json").stdout)["checks"]
        listed, summary = (check["detail"] for check in checks if check["name"] == "photos")
        assert (covered in listed, "covered" in listed, summary[:6]) == (True, True, "1 of 2")
        stack.client.opt_in(plain, engine := stack.new_engine())
        with pytest.raises(ApiError) as caught:
            stack.client.opt_in(covered, engine)
        assert (caught.value.reason, stack.client.engine(engine).people) == ("covered", 1)
        door = stack.with_scopes(["identify", "enroll", "photos"], [engine])
        review = f"/v1/people/{plain}/photos/{stack.client.person(plain).photos[0].id}/review"
        assert refusal(door.get(review)) == (403, "forbidden")
