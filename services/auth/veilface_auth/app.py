from fastapi import FastAPI
from sqlalchemy import select

from veilface.api import Readiness
from veilface.errors import Problem
from veilface.web.app import create_app
from veilface_auth.engines.routes import router as engine_routes
from veilface_auth.erasures.routes import router as erasure_routes
from veilface_auth.keys.routes import router as key_routes
from veilface_auth.parts import Parts
from veilface_auth.people.routes import router as people_routes
from veilface_auth.storage.tables import engines, jobs


def build(parts: Parts) -> FastAPI:
    app = create_app()
    app.state.parts = parts
    for router in (engine_routes, people_routes, erasure_routes, key_routes):
        app.include_router(router)

    @app.get("/readyz", include_in_schema=False)
    def readyz() -> Readiness:
        if not parts.snapshots.warm:
            raise Problem("unavailable", "The galleries are still being loaded. Try again shortly.")
        with parts.database.read() as connection:
            stuck = connection.scalars(select(jobs.c.engine_id).where(jobs.c.failures >= 8)).all()
            key_ids = connection.scalars(select(engines.c.key_id)).all()
        warnings = parts.keyvault.warnings(key_ids)
        if stuck:
            warnings.append("A background job keeps failing in some engine. Auth's log says why.")
        return Readiness(warnings=warnings)

    return app
