import shutil

import pytest

from hardware import cores
from tests.support.servers import missing
from veilface.errors import Explained

LATCHED = "module bad (input logic open, d, output logic q);\n  always @* if (open) q = d;\nendmodule\n"


@pytest.fixture
def yosys():
    if not shutil.which("yosys"):
        missing("Yosys")


@pytest.fixture
def latched(tmp_path, monkeypatch):
    (rtl := tmp_path / "r t l").mkdir()
    (rtl / "bad.sv").write_text(LATCHED)
    monkeypatch.setattr(cores, "_RTL", rtl)
    monkeypatch.setattr(cores, "_CACHE", tmp_path / "c a c h e")
    return cores.Core("bad", "axi")


def test_every_core_is_clean_under_all_of_verilators_warnings():
    for core in cores.ALL:
        cores.lint(core)


def test_the_lint_fails_on_a_latch(latched):
    with pytest.raises(Explained, match="Warning-LATCH"):
        cores.lint(latched)


@pytest.mark.parametrize(
    ("core", "fault"),
    [
        (cores.Core("ascon", "axi", (("ROUNDS", 3),)), "1, 2, 4 or 8"),
        (cores.Core("integer_multiplier", "memories", (("DIGIT", 24), ("GROUP", 1025))), "could pass the modulus"),
        (cores.Core("integer_multiplier", "memories", (("DIGIT", 28), ("GROUP", 5))), "could pass the modulus"),
    ],
)
def test_a_parameter_that_would_give_wrong_answers_is_refused(core, fault):
    with pytest.raises(Explained, match=fault):
        cores.lint(core)


def test_a_missing_tool_is_named_with_how_to_get_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Explained, match="apt-get install verilator yosys"):
        cores.require("verilator", "yosys")


@pytest.mark.slow
@pytest.mark.parametrize("core", cores.ALL, ids=str)
def test_yosys_maps_each_core_with_no_latch(yosys, core):
    assert 0 < cores.synthesise(core).luts < 61_258


@pytest.mark.slow
def test_synthesis_fails_on_a_latch(yosys, latched):
    with pytest.raises(Explained, match=r"latch.*LDCE"):
        cores.synthesise(latched)
