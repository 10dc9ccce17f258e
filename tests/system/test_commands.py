import json
import re

import numpy as np
import psycopg
import pytest

from tests.support.calls import face
from tests.support.photos import ADMIRAL, ASTRONAUT, opened
from tests.support.servers import free_port
from tests.support.threads import threaded
from tests.support.walkthrough import SELFIE
from veilface.client import ApiError
from veilface.faces.samples import altered
from veilface_gpucrypto.backends import cpu
from veilface_tools.bench.crypto import SETS
from veilface_tools.cli.demo.pictures import as_a_print
from veilface_tools.synthetic import at_distance, unit_vectors


@pytest.fixture(scope="module")
def stack(tmp_path_factory, model_dir):
    with threaded(tmp_path_factory.mktemp("commands") / "data", VEILFACE_MODEL_DIR=model_dir) as started:
        yield started


def lay_out(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def result(done):
    return done.returncode, json.loads(done.stdout)


def test_a_person_from_enrolment_to_erasure(stack, tmp_path):
    lay_out(tmp_path, {"first.png": ASTRONAUT, "second.jpg": altered(ASTRONAUT), "stranger.jpg": ADMIRAL})
    name = "[red]:smile: [/x]"
    assert result(stack.run("engines", "create", "office", "--json"))[1]["threshold"] == 1.014
    door = stack.run("keys", "create", "--scope", "identify", "--engine", "office").stdout
    enrolled = stack.run(
        "enroll", tmp_path / "first.png", "-e", "office", "--name", name, "--external-id", "#42", "--json"
    )
    person = json.loads(enrolled.stdout)["id"]

    found = stack.run("identify", tmp_path / "second.jpg", "--engine", "office", VEILFACE_API_KEY=door)
    pseudonym = json.loads(enrolled.stdout)["consents"][0]["pseudonym"]
    assert (found.returncode, found.stdout) == (0, f"match: {name} ({pseudonym})\n")
    status, decision = result(
        stack.run("verify", tmp_path / "stranger.jpg", "-e", "office", "--person", person, "--json")
    )
    assert (status, decision["outcome"]) == (1, "no_match")
    assert name in stack.run("people", "list").stdout
    assert "office" in stack.run("engines").stdout
    assert len(result(stack.run("keys", "--json", "list"))[1]["items"]) == 2

    assert result(stack.run("erase", "--external-id", "#42", "--wait", "--json"))[1]["state"] == "purged"
    after = stack.run("identify", tmp_path / "first.png", "--engine", "office")
    assert (after.returncode, after.stdout) == (1, "no_match\n")


def test_liveness_is_set_shown_and_explained(stack, tmp_path):
    lay_out(tmp_path, {"live.jpg": ADMIRAL, "print.jpg": as_a_print(ADMIRAL), "close.jpg": SELFIE})

    def identify(name, *options):
        return stack.run("identify", tmp_path / name, "-e", "gate", *options)

    assert "liveness challenge at 0.3" in stack.run("engines", "create", "gate", "--liveness", "challenge").stdout
    person = stack.client.enroll(ADMIRAL, engines=["gate"]).id
    assert stack.run("people", "exempt", person, "-e", "gate").returncode == identify("live.jpg").returncode == 0
    assert stack.run("people", "exempt", person, "-e", "gate", "--end").returncode == 0
    unchallenged = identify("live.jpg")
    assert (unchallenged.returncode, "kiosk" in unchallenged.stderr) == (2, True)
    with pytest.raises(ApiError, check=lambda error: error.reason == "challenges_locked"):
        list(map(stack.client.challenge, ["gate"] * 6))
    assert stack.run("engines", "unlock", "gate").returncode == 0
    assert stack.client.challenge("gate").steps

    assert "passive at 0.4" in stack.run("engines", "set", "gate", "liveness=passive", "liveness_threshold=0.4").stdout
    assert re.search("gate .* passive", stack.run("engines", "list").stdout)
    for name, word in (("print.jpg", "not_live"), ("close.jpg", "too_close")):
        done = identify(name)
        assert (done.returncode, done.stdout, "set gate liveness=off" in done.stderr) == (1, f"{word}\n", True)
    assert result(identify("close.jpg", "--json"))[1]["reason"] == "too_close"
    stack.run("engines", "set", "gate", "liveness=off")
    assert identify("close.jpg").returncode == 0
    stack.client.erase(person)


@pytest.mark.slow
def test_a_mistake_is_one_line_and_status_2(stack, engine, tmp_path):
    lay_out(tmp_path, {"junk.jpg": b"junk", "junk.json": b"[]", "junk.npz": b"junk"})
    np.savez(tmp_path / "objects.npz", embeddings=np.ones((1, 128)), external_ids=np.array(["a"], object), model="m")
    np.savez(tmp_path / "other.npz", embeddings=np.ones((1, 512)), external_ids=["a"], model="sface")
    np.savez(tmp_path / "bare.npz", embeddings=np.ones((1, 128)))
    np.savez(tmp_path / "flipped.npz", embeddings=np.ones((99, 128)), external_ids=range(99), model="sface")
    whole = (tmp_path / "flipped.npz").read_bytes()
    (tmp_path / "flipped.npz").write_bytes(whole[:90_000] + b"!" + whole[90_001:])
    for arguments, settings, cause in (
        (("identify", tmp_path / "junk.jpg"), {}, "invalid_image"),
        (("identify", tmp_path / "junk.json"), {}, "`embedding`"),
        (("identify", tmp_path / "missing.jpg"), {}, "No such file"),
        (("identify", tmp_path / "junk.jpg"), {"VEILFACE_API_KEY": ""}, "VEILFACE_API_KEY"),
        (("identify", tmp_path / "junk.jpg"), {"VEILFACE_URL": f"http://127.0.0.1:{free_port()}"}, "veilface up"),
        (("enroll", tmp_path / "junk.jpg", "--name", "Jos\udce9"), {}, "UTF-8"),
        (("import", tmp_path), {}, "Name/photo.jpg"),
        (("import", tmp_path / "junk.npz"), {}, "not a whole .npz"),
        (("import", tmp_path / "flipped.npz"), {}, "is damaged"),
        (("import", tmp_path / "objects.npz"), {}, "Python objects"),
        (("import", tmp_path / "other.npz"), {}, "of 512 numbers"),
        (("import", tmp_path / "bare.npz"), {}, "external_ids or model"),
    ):
        done = stack.run(*arguments, "--engine", engine, **settings)
        assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
        assert cause in done.stderr


def test_a_folder_imports_what_it_can_and_can_be_run_again(stack, engine, tmp_path):
    files = {"Collins/0.jpg": b"junk", "Collins/1.png": ASTRONAUT, "Collins/2.JPG": altered(ASTRONAUT)}
    lay_out(tmp_path, files | {"Hopper [R&D]/a.jpg": ADMIRAL, "Hopper [R&D]/._a.jpg": b"", "notes.txt": b""})
    status, report = result(stack.run("import", tmp_path, "--engine", engine, "--json"))
    assert (status, report["enrolled"], report["added"]) == (1, 2, 1)
    assert [(f["source"], f["code"]) for f in report["failures"]] == [
        (str(tmp_path / "Collins/0.jpg"), "invalid_image")
    ]
    assert stack.client.identify(engine, ADMIRAL).person.name == "Hopper [R&D]"
    assert result(stack.run("import", tmp_path, "--engine", engine, "--json"))[1]["enrolled"] == 0
    assert stack.client.engine(engine).templates == 3


def test_a_csv_reports_each_failed_row_and_goes_on_where_it_stopped(stack, engine, tmp_path):
    rows = ["Badge list", "ID;Name;Photo;Team", "c1;=1+1;1.png;Zoë", "c2;Hopper;gone.jpg;", "c1;;2.jpg;", "c1;;3.jpg;"]
    table = "\r\n".join([*rows, "c3;Again;1.png;"]).encode("cp1252")
    lay_out(tmp_path, {"people.csv": table, "1.png": ASTRONAUT, "3.jpg": ADMIRAL})

    def run():
        status, report = result(stack.run("import", tmp_path / "people.csv", "--engine", engine, "--json"))
        return status, report["enrolled"], report["added"], {f["source"]: f["code"] for f in report["failures"]}

    failures = {"row 4, gone.jpg": "invalid_image", "row 6, 3.jpg": "different_person"}
    assert run() == (1, 2, 0, failures | {"row 5, 2.jpg": "invalid_image"})
    lay_out(tmp_path, {"2.jpg": altered(ASTRONAUT), "people.csv": b"id,photo\nc1,2.jpg"})
    assert [run(), run()] == [(0, 0, 1, {}), (0, 0, 0, {})]
    (person,) = stack.client.people(external_id="c1")
    assert (person.name, person.attributes, len(person.photos)) == ("=1+1", {"Team": "Zoë"}, 2)


@pytest.mark.slow
def test_an_archive_imports_across_batches_and_can_be_run_again(stack, engine, tmp_path, rng):
    vectors, ids = unit_vectors(rng, 5000, 128).astype("f4"), np.arange(5000)
    vectors[7], ids[4999], vectors[4999] = np.nan, 0, at_distance(rng, vectors[0].astype(float), 0.7)
    np.savez(tmp_path / "people.npz", embeddings=vectors, external_ids=ids, model="sface")
    status, report = result(stack.run("import", tmp_path / "people.npz", "--engine", engine, "--json"))
    assert (status, report["enrolled"], report["added"], report["failures"][0]["source"]) == (1, 4998, 1, "row 7")
    for row in (0, 8, 4097, 4998, 4999):
        assert stack.client.identify(engine, face(vectors[row])).person.external_id == str(ids[row])
    assert result(stack.run("import", tmp_path / "people.npz", "--engine", engine, "--json"))[1]["skipped"] == 4999
    assert stack.client.engine(engine).templates == 4999


@pytest.mark.slow
def test_an_archive_goes_on_among_a_persons_rows_and_opts_no_one_in_elsewhere(stack, engine, tmp_path, rng):
    (first,) = unit_vectors(rng, 1, 128)
    vectors = [first, at_distance(rng, first, 0.7), at_distance(rng, first, 0.7)]
    stack.client.enroll(face(first), engines=[engine], external_id="cut short")
    np.savez(tmp_path / "people.npz", embeddings=vectors, external_ids=["cut short"] * 3, model="sface")
    for target, expected in ((engine, (0, 2, 0)), (engine, (0, 0, 0)), (stack.new_engine(), (1, 0, 3))):
        status, report = result(stack.run("import", tmp_path / "people.npz", "--engine", target, "--json"))
        assert (status, report["added"], report["failed"]) == expected


def test_an_archive_gives_nobody_a_strangers_face(stack, engine, tmp_path, rng):
    vectors = unit_vectors(rng, 7, 128)
    stack.client.enroll(face(vectors[6]), engines=[engine], external_id="taken")
    rows = {"external_ids": ["taken", "taken", "shared", "shared", "two", "two"], "names": ["", "", "A", "B", "", ""]}
    np.savez(tmp_path / "people.npz", embeddings=vectors[:6], model="sface", **rows)
    report = result(stack.run("import", tmp_path / "people.npz", "--engine", engine, "--json"))[1]
    assert [(f["source"], f["code"]) for f in report["failures"]] == [
        ("row 1", "different_person"),
        ("row 3", "conflict"),
        ("row 5", "different_person"),
    ]
    assert stack.client.engine(engine).templates == 3


def test_an_import_brings_back_no_erased_person_or_photo_even_after_a_rotation(stack, engine, tmp_path, rng):
    lay_out(
        tmp_path / "staff", {"Zo\u00eb/1.jpg": ADMIRAL, "Stays/1.png": ASTRONAUT, "Stays/2.jpg": altered(ASTRONAUT)}
    )
    vectors = unit_vectors(rng, 2, 128)
    np.savez(
        tmp_path / "more.npz", embeddings=vectors[[0, 0, 1]], external_ids=["Zoe\u0308"] * 2 + ["new"], model="sface"
    )

    def run(source, *options):
        status, report = result(stack.run("import", tmp_path / source, "--engine", engine, "--json", *options))
        return status, report["enrolled"], report["added"], [notice["code"] for notice in report["notices"]]

    assert run("staff") == (0, 2, 1, [])
    erased, stays = (next(stack.client.people(external_id=name)) for name in ("Zo\u00eb", "Stays"))
    stack.client.erase(erased.id)
    stack.client.remove_photo(stays.id, stays.photos[1].id)
    stack.client.rotate("records")
    stack.client.wait_until_rotated()
    stack.client.destroy_keys()
    assert [run("staff"), run("more.npz")] == [(0, 0, 0, ["erased"] * 2), (0, 1, 0, ["erased"] * 2)]
    assert stack.client.identify(engine, ADMIRAL).outcome == "no_match"
    assert run("staff", "--include-erased") == (0, 1, 1, [])


@pytest.mark.slow
def test_an_image_is_sealed_opened_and_analysed(stack, tmp_path):
    source, sealed = tmp_path / "in.jpg", tmp_path / "in.sealed"
    source.write_bytes(ADMIRAL)
    assert stack.run("image", "seal", source, sealed, "--scheme", "lattice").returncode == 0
    assert sealed.stat().st_size > 28 * len(ADMIRAL)
    assert "--force" in stack.run("image", "open", sealed, source).stderr
    assert [stack.run("image", "open", sealed, tmp_path / name).returncode for name in ("a.jpg", "a.png")] == [0, 0]
    assert (tmp_path / "a.jpg").read_bytes() == ADMIRAL
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    sealed.write_bytes(sealed.read_bytes()[:-1])
    assert stack.run("image", "open", sealed, tmp_path / "never.jpg").returncode == 2
    assert not (tmp_path / "never.jpg").exists()
    printed = stack.run("image", "analyze", source, tmp_path / "figure.png", VEILFACE_API_KEY="").stdout
    for label, cipher in (("Entropy", 8), ("NPCR", 99.6), ("UACI", 33.5)):
        (row,) = (line for line in printed.splitlines() if label in line)
        measured, _paper, _ideal = re.findall(r"\d+\.\d{4}", row)[-3:]
        assert float(measured) == pytest.approx(cipher, rel=0.01)
    assert opened((tmp_path / "figure.png").read_bytes()).width > 1024


@pytest.mark.slow
def test_the_crypto_benchmark_covers_each_set_and_back_end(stack):
    status, report = result(stack.run("bench", "crypto", "--repeats", 1, "--json"))
    covered = {(run["set"], run["backend"], run["open_ms"] is not None) for run in report["runs"]}
    assert status == 0
    assert covered >= {(name, backend, "paper" not in name) for name in SETS for backend in cpu.supported()}


def test_the_demo_on_photos(stack, model_dir):
    done = stack.run("demo", VEILFACE_MODEL_DIR=model_dir)
    assert done.returncode == 0, done.stderr
    for line in (
        "match Eileen Collins",
        "Grace Hopper, never enrolled: no_match",
        "details encrypted",
        "of CKKS ciphertext",
        "print of the photo: match Eileen",
        "the same print: not_live",
        "itself: match Eileen",
        ": purged",
    ):
        assert line in done.stdout
    assert ("Model sface" in done.stdout, "Model facenet-casia" in done.stdout) == (True, True)
    assert [done.stdout.count(line) for line in ("Collins: enrolled", ": match Eileen", ": no_match")] == [1, 4, 4]


@pytest.mark.slow
def test_the_demo_goes_on_with_embeddings_when_the_model_cannot_be_fetched(stack, tmp_path):
    nowhere = f"http://127.0.0.1:{free_port()}"
    done = stack.run(
        "demo", XDG_DATA_HOME=tmp_path, https_proxy=nowhere, no_proxy="", HF_ENDPOINT=nowhere, http_proxy=nowhere
    )
    assert done.returncode == 0, done.stderr
    assert "VEILFACE_MODEL_DIR" in done.stderr
    for line in ("SYNTHETIC EMBEDDINGS", "match synthetic-5", "never enrolled: no_match", ": purged"):
        assert line in done.stdout


@pytest.mark.slow
def test_the_benchmark_reports_each_run_beside_its_baseline(stack, model_dir):
    options = ["--templates", 40, "--templates", 70, "--probes", 3, "--json"]
    done = stack.run("bench", "search", *options, VEILFACE_MODEL_DIR=model_dir)
    status, report = result(done)
    runs = [(run["probe"], run["templates"], run["matched"]) for run in report["runs"]]
    assert (status, runs) == (0, [(kind, size, 3) for size in (40, 70) for kind in ("embedding", "photo")])
    assert report["runs"][0]["paper_seconds"] == pytest.approx(report["paper"]["seconds"] / 3)


@pytest.mark.slow
def test_the_benchmark_makes_and_drops_a_database_of_its_own(stack, model_dir, postgres):
    def contents():
        with psycopg.connect(url) as connection:
            queries = (
                "SELECT datname FROM pg_database WHERE datname LIKE '%bench%'",
                "SELECT * FROM pg_stat_user_tables",
            )
            return [connection.execute(query).fetchall() for query in queries]

    url, options = postgres.new_database(), ["bench", "search", "--templates", 40, "--probes", 2, "--json"]
    status, report = result(stack.run(*options, "--database", url, VEILFACE_MODEL_DIR=model_dir))
    assert (status, report["database"], contents()) == (0, "PostgreSQL", [[], []])
    assert report["galleries"][0]["read_seconds"] > 0
    for wrong, cause in (
        (["--database", url.replace("postgres@", "nobody:hunter2@")], "may create databases"),
        (["--database", "sqlite:///x"], "postgresql://"),
        (["--ray", "127.0.0.1:1"], "--database too"),
    ):
        done = stack.run(*options, *wrong, VEILFACE_MODEL_DIR=model_dir)
        assert (done.returncode, cause in done.stderr, "hunter2" in done.stderr) == (2, True, False)


@pytest.mark.slow
def test_the_liveness_benchmark_times_only_photos_that_are_searched_for(stack, model_dir, tmp_path):
    lay_out(tmp_path, {"Collins/1.png": ASTRONAUT, "Hopper/1.jpg": ADMIRAL, "Hopper/2.jpg": as_a_print(ADMIRAL)})
    options = ["--templates", 10, "--repeats", 2, "--photos", tmp_path, "--json"]
    status, report = result(stack.run("bench", "liveness", *options, VEILFACE_MODEL_DIR=model_dir))
    checked = {run["liveness"]: "liveness" in run["stage_milliseconds"] for run in report["runs"]}
    assert (status, report["photos"], report["photos_refused"], checked) == (0, 1, 1, {"off": False, "passive": True})


@pytest.mark.slow
def test_the_photo_benchmark_reports_each_size_beside_the_smallest(stack, model_dir):
    options = ["--repeats", 1, "--requests", 20, "--json"]
    status, report = result(stack.run("bench", "photos", *options, VEILFACE_MODEL_DIR=model_dir))
    small, large, _ = report["sizes"]
    assert (status, [refusal["status"] for refusal in report["refusals"]]) == (0, [413, 413, 400, 400])
    assert (small["times_smallest"], large["times_smallest"] * small["p50_seconds"]) == (
        1,
        pytest.approx(large["p50_seconds"]),
    )
