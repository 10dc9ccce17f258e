from fastapi import FastAPI

from veilface.api import Readiness, Status
from veilface.errors import Problem
from veilface.runtime.tls import Identity
from veilface.runtime.web.app import create_app
from veilface_auth.audit import routes as audit
from veilface_auth.cameras import routes as cameras
from veilface_auth.consents import routes as consents
from veilface_auth.decisions import routes as decisions
from veilface_auth.dependencies import Admin
from veilface_auth.encryption import routes as encryption
from veilface_auth.engines import routes as engines
from veilface_auth.erasures import routes as erasures
from veilface_auth.health import checks
from veilface_auth.keys import routes as keys
from veilface_auth.links import routes as links
from veilface_auth.parts import Parts
from veilface_auth.people import routes as people


def build(parts: Parts, identity: Identity) -> FastAPI:
    app = create_app()
    app.state.parts = parts
    for domain in (engines, decisions, people, consents, erasures, links, keys, cameras, encryption, audit):
        app.include_router(domain.router)

    @app.get("/readyz", include_in_schema=False)
    def readyz() -> Readiness:
        if not parts.snapshots.warm:
            raise Problem("unavailable", "The galleries are still being loaded. Try again shortly.")
        return Readiness(warnings=checks.warnings(parts))

    @app.get("/v1/status", tags=["health"])
    def read_status(_: Admin) -> Status:
        """What is well, and what to fix."""
        return checks.status(parts, identity)

    return app
