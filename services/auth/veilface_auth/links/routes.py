from fastapi import APIRouter

from veilface import api
from veilface_auth.dependencies import Admin, Auth, Store, Vendor
from veilface_auth.links import service
from veilface_auth.storage.paging import Timed

router = APIRouter(prefix="/v1/engines/{engine_id}", tags=["linked engines"])


@router.patch("/link")
def change_link(engine_id: str, request: api.LinkChange, principal: Admin, auth: Auth) -> api.Link:
    """Also has a waiting event tried again at once."""
    service.check(auth.addresses, request)
    with auth.database.write() as connection:
        return service.change(connection, auth.records, principal, engine_id, request)


@router.get("/events")
def list_events(engine_id: str, principal: Vendor, database: Store, window: Timed) -> api.Page[api.Event]:
    principal.require(None, [engine_id])
    with database.read() as connection:
        return service.event_page(connection, engine_id, window)


@router.get("/deliveries")
def list_deliveries(engine_id: str, principal: Vendor, database: Store, window: Timed) -> api.Page[api.Delivery]:
    principal.require(None, [engine_id])
    with database.read() as connection:
        return service.delivery_page(connection, engine_id, window)


@router.post("/replay", status_code=202)
def replay_events(engine_id: str, request: api.Replay, principal: Vendor, database: Store) -> api.Link:
    principal.require(None, [engine_id])
    with database.write() as connection:
        return service.replay(connection, principal, engine_id, request)


@router.post("/log")
def post_log(engine_id: str, log: api.VendorLog, principal: Vendor, database: Store) -> api.VendorLogResult:
    """The vendor's own decisions, for the audit log and for each person's history."""
    principal.require(None, [engine_id])
    with database.write() as connection:
        return service.take_log(connection, principal, engine_id, log)
