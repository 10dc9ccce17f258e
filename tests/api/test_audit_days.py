import pytest

from tests.support.stack import eventually
from tests.support.threads import threaded


@pytest.fixture
def stack(tmp_path, model_dir):
    with threaded(tmp_path / "data", VEILFACE_MODEL_DIR=model_dir, VEILFACE_AUDIT_DAYS=30) as started:
        yield started


def test_the_log_and_its_exports_verify_once_it_has_been_pruned(stack, tmp_path, advance):
    def work_and_wait(days):
        for _ in range(3):
            stack.client.create_key(["admin"], [])
        last = stack.client.audit_head().sequence
        exported = tmp_path / f"{last}.jsonl"
        assert stack.run("audit", "export", exported).returncode == 0
        advance(days=days)
        eventually(lambda: next(stack.client.audit_log()).sequence >= last)
        return exported

    oldest = work_and_wait(31)
    assert "were pruned" in stack.run("audit", "verify").stdout
    assert stack.run("audit", "verify", oldest).returncode == 0
    pruned = work_and_wait(31)
    for arguments in ([], [pruned]):
        assert "entries: intact" in stack.run("audit", "verify", *arguments).stdout
    assert "pruned past its end" in stack.run("audit", "verify", oldest).stderr
    for exported in (oldest, pruned):
        exported.write_text("".join(exported.read_text().splitlines(keepends=True)[1:]))
        assert stack.run("audit", "verify", exported).returncode == 1
