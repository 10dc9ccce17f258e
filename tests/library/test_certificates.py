from datetime import UTC, datetime, timedelta

import pytest

from veilface.runtime.tls import Identity
from veilface_tools.embedded.certificates import ensure

NOW = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("days", "mishap", "renewed"),
    [
        (300, lambda a, b: None, False),
        (400, lambda a, b: None, True),
        (0, lambda a, b: b.certificate.unlink(), True),
        (0, lambda a, b: b.key.write_bytes(a.key.read_bytes()), True),
    ],
    ids=["kept", "aged", "missing", "mismatched"],
)
def test_certificates_are_kept_until_they_are_old_or_broken(tmp_path, days, mishap, renewed):
    identities = {name: Identity(tmp_path / name) for name in "ab"}
    ensure(identities, NOW)
    before = identities["a"].certificate.read_bytes()
    mishap(*identities.values())
    ensure(identities, NOW + timedelta(days))
    assert (identities["a"].certificate.read_bytes() != before) == renewed
    assert sum(b"PRIVATE KEY" in path.read_bytes() for path in tmp_path.glob("*/*")) == 2
