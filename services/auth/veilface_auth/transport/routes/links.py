from veilface import api
from veilface.runtime.web.app import create_router
from veilface_auth.engines import directory
from veilface_auth.events import vendor_links
from veilface_auth.transport.dependencies import Auth, Manager, Timed, Vendor
from veilface_auth.workflows import link

router = create_router(prefix="/v1/engines/{engine_id}", tags=["linked engines"])


@router.patch("/link")
def change_link(engine_id: str, request: api.LinkChange, principal: Manager, auth: Auth) -> api.Link:
    """Also has a waiting event tried again at once."""
    return link.change(auth, principal, engine_id, request)


@router.put("/webhook", tags=["engines"])
def set_webhook(engine_id: str, request: api.WebhookRequest, principal: Manager, auth: Auth) -> api.Link:
    """Have a hosted engine send its decisions, opt-ins and erasures, from now on."""
    return link.set_webhook(auth, principal, engine_id, request)


@router.delete("/webhook", status_code=204, tags=["engines"])
def remove_webhook(engine_id: str, principal: Manager, auth: Auth) -> None:
    """Events that are still waiting are dropped."""
    with auth.acting(principal) as act:
        link.remove_webhook(act, engine_id)


@router.get("/events")
def list_events(engine_id: str, _: Vendor, auth: Auth, window: Timed) -> api.Page[api.Event]:
    with auth.database.read() as connection:
        return vendor_links.event_page(connection, directory.find(connection, engine_id).id, window)


@router.get("/deliveries")
def list_deliveries(engine_id: str, _: Vendor, auth: Auth, window: Timed) -> api.Page[api.Delivery]:
    with auth.database.read() as connection:
        return vendor_links.delivery_page(connection, directory.find(connection, engine_id).id, window)


@router.post("/replay", status_code=202)
def replay_events(engine_id: str, request: api.Replay, principal: Vendor, auth: Auth) -> api.Link:
    with auth.acting(principal) as act:
        return link.send_again(act, engine_id, request)


@router.post("/log")
def post_log(engine_id: str, log: api.VendorLog, principal: Vendor, auth: Auth) -> api.VendorLogResult:
    """The vendor's own decisions, for the audit log and for each person's history."""
    with auth.acting(principal) as act:
        return link.take_log(act, engine_id, log)
