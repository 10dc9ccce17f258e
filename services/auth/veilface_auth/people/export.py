from veilface import api
from veilface.runtime.ids import now
from veilface_auth.audit import log as audit
from veilface_auth.erasures import receipts
from veilface_auth.keys.principal import Principal
from veilface_auth.parts import Parts
from veilface_auth.people.service import describe, find_person


def export(parts: Parts, principal: Principal, person_id: str) -> api.Export:
    """Edge adds the photos."""
    principal.require_unless_person("admin")
    with parts.database.read() as connection:
        row = find_person(connection, principal, person_id)
        (person,) = describe(connection, parts.records, principal, [row])
        erased, history = receipts.of_person(connection, row.id), audit.history(connection, row.id)
    with parts.database.write() as connection:
        audit.record(connection, "person.exported", principal.key_id, person_id=row.id)
    return api.Export(exported_at=now(), person=person, erasures=erased, history=history)
