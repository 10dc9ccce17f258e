"""What someone who stole the database would see."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing

from veilface.errors import Explained
from veilface_tools.cli.output import say
from veilface_tools.embedded.deployment import DataFolder

_FIRST_WORD = 32  # Past the ciphertext's header.


def show(data: DataFolder, names: Iterable[str] = ()) -> None:
    with closing(sqlite3.connect(f"{data.database.as_uri()}?mode=ro", uri=True)) as database:
        values = [value for row in database.execute("SELECT * FROM people") for value in row]
        stored = b"".join(value if isinstance(value, bytes) else str(value).encode() for value in values)
        if any(name.encode() in stored for name in names):
            raise Explained("A name is in the database in the clear. Please report this.")
        people = database.execute("SELECT id, substr(sealed, -16) FROM people").fetchall()
        blocks = database.execute(
            "SELECT live_count, length(ciphertexts), substr(ciphertexts, ?, 24) FROM blocks "
            "JOIN block_contents ON block_id = id",
            [_FIRST_WORD + 1],
        ).fetchall()
        photos = database.execute("SELECT length(envelope), substr(envelope, -24) FROM sealed_photos").fetchall()
        hashes = database.execute("SELECT hash FROM api_keys").fetchall()
    say(f"  people:    {len(people)}, with names and details encrypted" if people else "  people:    none")
    for person_id, end in people[:3]:
        say(f"             {person_id}: ... {end.hex(' ', -8)}")
    say(f"  blocks:    {len(blocks)}, of CKKS ciphertext" if blocks else "  blocks:    none")
    for live, size, start in blocks[:3]:
        say(f"             {live} live, {size:,} bytes: {start.hex(' ', -8)} ...")
    say(f"  photos:    {len(photos)}, sealed with NewHope" if photos else "  photos:    none")
    for size, end in photos[:3]:
        say(f"             {size:,} bytes: ... {end.hex(' ', -8)}")
    say(f"  API keys:  {len(hashes)}, as SHA-256: {hashes[0][0].hex()[:32]}...")
