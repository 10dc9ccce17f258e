from fastapi import FastAPI

from veilface.api import Readiness, Status
from veilface.errors import Problem
from veilface.runtime.tls import Identity
from veilface.runtime.web.app import create_app
from veilface_auth.transport.dependencies import Admin
from veilface_auth.transport.routes import (
    audit,
    cameras,
    credentials,
    doors,
    duplicates,
    encryption_keys,
    engines,
    erasures,
    links,
    liveness,
    people,
    syncing,
    visits,
)
from veilface_auth.workflows import diagnose
from veilface_auth.workflows.parts import Parts

_ROUTES = (
    engines,
    liveness,
    doors,
    people,
    syncing,
    duplicates,
    erasures,
    links,
    credentials,
    cameras,
    encryption_keys,
    audit,
    visits,
)


def build(parts: Parts, identity: Identity) -> FastAPI:
    app = create_app(routes.router for routes in _ROUTES)
    app.state.parts = parts

    @app.get("/readyz", include_in_schema=False)
    def readyz() -> Readiness:
        if not parts.snapshots.warm:
            raise Problem("unavailable", "The galleries are still being loaded. Try again shortly.")
        return Readiness(warnings=diagnose.warnings(parts))

    @app.get("/v1/status", tags=["health"])
    def read_status(_: Admin) -> Status:
        """What is well, and what to fix."""
        return diagnose.status(parts, identity)

    return app
