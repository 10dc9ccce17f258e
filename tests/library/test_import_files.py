"""Every picture in a folder is accounted for, and an archive is not believed to be as large as it says."""

import io
import os
import zipfile

import numpy as np
import pytest

from tests.support.photos import ADMIRAL
from veilface.errors import Explained
from veilface_tools.importing.folder import read_folder
from veilface_tools.importing.npz import Archive


def read(root, *names, **contents):
    for name, content in (dict.fromkeys(names, ADMIRAL) | contents).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    people, others = read_folder(root)
    listed = {person.name: [path.name for _, path in person.photos] for person in people}
    return listed, {os.path.relpath(outcome.source, root): outcome.status for outcome in others}


def test_no_bin_or_snapshot_is_a_person(tmp_path):
    bins = ["#recycle", "@Recycle", "@Recently-Snapshot", "#snapshot", "$Recycle.Bin", "RECYCLER", ".Trash-1000"]
    bins += [
        "Deleted Files",
        "Papierkorb",
        "Trash Can",
        "trashbox",
        "Network Trash Folder",
        "lost+found",
        "Ann/#recycle",
    ]
    unseen = ["Ann/._1.jpg", "Ann/@eaDir/1.jpg/SYNOPHOTO_THUMB_M.jpg", "__MACOSX/Ann/._1.jpg"]
    photos = ["Ann/1.jpg", "#17/#A1.jpg", "Ann/.trashed-1-2.jpg", *unseen, *(f"{name}/gone.jpg" for name in bins)]
    assert read(tmp_path, *photos) == (
        {"#17": ["#A1.jpg"], "Ann": ["1.jpg"]},
        dict.fromkeys([*bins, "Ann/.trashed-1-2.jpg"], "skipped"),
    )


def test_a_picture_is_known_by_its_content_and_one_out_of_place_fails(tmp_path):
    odd = ["1.MPO", "2.HIF", "3.jpe", "4", "5.download"]
    others = {"Ann/notes.txt": b"notes", "Ann/empty.jpg": b"", "Ann/a.jxl": b"\xff\x0a", "Bo/cv.pdf": b"%PDF"}
    (tmp_path / "Ann").mkdir()
    os.mkfifo(tmp_path / "Ann/pipe.jpg")
    (tmp_path / "Ann/circle").symlink_to(tmp_path)
    placed = [*(f"Ann/{name}" for name in odd), "loose.jpg", "Sales/Cy/1.jpg", "Di/2026/1.jpg", "Di/2026/2.jpg"]
    assert read(tmp_path, *placed, **others) == (
        {"Ann": [*odd, "a.jxl", "empty.jpg"]},
        {"loose.jpg": "failed", "Sales/Cy": "failed", "Di/2026": "failed", "Bo": "skipped"},
    )


def test_a_folder_that_is_all_nested_names_each_one(tmp_path):
    assert read(tmp_path, "Sales/Cy/1.jpg") == ({}, {"Sales/Cy": "failed"})


def saved(path, **declared):
    """Each of `declared` is an array's header, with no data after it."""
    arrays = {"embeddings": np.ones((2, 4)), "external_ids": ["a", "b"], "model": "m"}
    np.savez(path, **{name: array for name, array in arrays.items() if name not in declared})
    with zipfile.ZipFile(path, "a") as archive:
        for name, (kind, shape) in declared.items():
            header = {"descr": kind, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
            archive.writestr(f"{name}.npy", file.getvalue())
    return path


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"external_ids": ("<U8", (2**40,))}, "says that it has 1,099,511,627,776"),
        ({"embeddings": ("<f4", (2**40, 128))}, "says that it has"),
        ({"embeddings": ("<f4", (2**40, 0))}, "at most 10,000,000 rows"),
        ({"names": ("<U0", (2,))}, "room for 1 to"),
        ({"names": ("<U0", (2**40,))}, "must hold 2 strings"),
        ({"names": ("|O", (2,))}, "Python objects"),
    ],
)
def test_an_archive_that_overstates_is_refused(tmp_path, declared, cause):
    with pytest.raises(Explained, match=cause):
        Archive(saved(tmp_path / "people.npz", **declared))


def test_one_array_is_not_called_damaged(tmp_path):
    np.save(tmp_path / "people.npy", np.ones((2, 4)))
    with pytest.raises(Explained, match=r"is a \.npy file.*np\.savez"):
        Archive(tmp_path / "people.npy")


@pytest.mark.parametrize("order", "CF")
def test_rows_come_back_however_they_were_stored(tmp_path, rng, order):
    rows = np.asarray(rng.normal(size=(7, 4)), ">f4", order)
    np.savez_compressed(tmp_path / "people.npz", embeddings=rows, external_ids=np.arange(7), model=b"m")
    archive = Archive(tmp_path / "people.npz")
    assert (archive.model, archive.external_ids) == ("m", list("0123456"))
    assert [batch.tolist() for batch in archive.batches(3)] == [rows[at : at + 3].tolist() for at in (0, 3, 6)]
