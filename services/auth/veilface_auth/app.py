from fastapi import FastAPI
from sqlalchemy import select

from veilface.api import Readiness
from veilface.errors import Problem
from veilface.web.app import create_app
from veilface_auth.audit import routes as audit
from veilface_auth.consents import routes as consents
from veilface_auth.decisions import routes as decisions
from veilface_auth.encryption import routes as encryption
from veilface_auth.engines import routes as engines
from veilface_auth.erasures import routes as erasures
from veilface_auth.keys import routes as keys
from veilface_auth.links import routes as links
from veilface_auth.parts import Parts
from veilface_auth.people import routes as people
from veilface_auth.storage.tables import encryption_keys, jobs


def build(parts: Parts) -> FastAPI:
    app = create_app()
    app.state.parts = parts
    for domain in (engines, decisions, people, consents, erasures, links, keys, encryption, audit):
        app.include_router(domain.router)

    @app.get("/readyz", include_in_schema=False)
    def readyz() -> Readiness:
        if not parts.snapshots.warm:
            raise Problem("unavailable", "The galleries are still being loaded. Try again shortly.")
        with parts.database.read() as connection:
            stuck = connection.scalars(select(jobs.c.engine_id).where(jobs.c.failures >= 8)).all()
            key_ids = connection.scalars(
                select(encryption_keys.c.id).where(
                    encryption_keys.c.kind != "wrapping", encryption_keys.c.state.in_(["active", "retiring"])
                )
            ).all()
        warnings = parts.keyvault.warnings(key_ids) + parts.limits.warnings()
        if stuck:
            warnings.append("A background job keeps failing in some engine. Auth's log says why.")
        return Readiness(warnings=warnings)

    return app
