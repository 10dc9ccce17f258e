"""Before auth serves, it seals whatever an earlier release, or a restored backup, has left in another form.

What is left to do is in the data, so a crash loses nothing. What cannot be opened is passed over, and tried again at
the next start.
"""

import logging

from sqlalchemy import func, or_, select

from veilface_auth.gallery import blocks
from veilface_auth.gallery.clusters import store
from veilface_auth.model.rows import Person
from veilface_auth.people import details, roster
from veilface_auth.records import CorruptRecord, Records
from veilface_auth.storage.database import Database
from veilface_auth.storage.deadlines import patience
from veilface_auth.storage.reading import ids_of, read_all
from veilface_auth.storage.tables import people

log = logging.getLogger(__name__)

_BATCH = 2000


def seal_everything(database: Database, records: Records, key_ids: set[str]) -> None:
    """`key_ids` are those that open."""
    with patience():
        _seal_people(database, records, key_ids)
        with database.read() as connection:
            plain = [block for block in blocks.with_plain_serials(connection) if block.key_id in key_ids]
        for block in plain:
            with database.write() as connection:
                blocks.seal_serials(connection, records, block)
        with database.write() as connection:
            store.seal_plain_labels(connection, records, key_ids)
    if plain:
        database.shrink()


def _seal_people(database: Database, records: Records, key_ids: set[str]) -> None:
    mark = records.tag_mark
    stale = or_(
        people.c.name.is_not(None),
        people.c.attributes.cast(people.c.name.type) != "{}",
        func.substr(people.c.external_id, 1, len(mark)) != mark,
    )
    with database.read() as connection:
        person_ids = ids_of(connection, people.c.id, stale)
    for start in range(0, len(person_ids), _BATCH):
        with database.write() as connection:
            batch = select(people).where(people.c.id.in_(person_ids[start : start + _BATCH])).order_by(people.c.id)
            opened = {}
            for person in read_all(connection, Person, batch.with_for_update(key_share=True)):
                if person.sealed is None or person.sealed[1:17].hex() in key_ids:
                    try:
                        opened[person.id] = details.read(records, person)
                    except CorruptRecord as corrupt:
                        log.error("%s", corrupt.detail)
            roster.rewrite(connection, records, opened)
    if person_ids:
        database.shrink()
