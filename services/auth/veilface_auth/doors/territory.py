"""Many relays open for anyone who can reach them. So a tenant may not send Veilface's requests to another's."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from ipaddress import ip_address

import httpx
from sqlalchemy import Connection

from veilface import api
from veilface.errors import Problem
from veilface_auth.doors import directory
from veilface_auth.model.principal import Principal
from veilface_auth.outbound.addresses import BROKERS, SECURE, port_of
from veilface_auth.outbound.orders import Orders
from veilface_auth.records import Records
from veilface_auth.storage.reading import ids_of
from veilface_auth.storage.tables import links


def others_addresses(connection: Connection, records: Records, principal: Principal) -> list[str]:
    doors = [] if principal.is_admin else directory.of_others(connection, principal)
    actions = (action for door in doors if door.sealed for action in directory.wiring(records, door).actions)
    return [action.url for action in actions if action.url]


def require_no_webhook(
    connection: Connection, orders: Orders, principal: Principal, engine_id: str, urls: Sequence[str]
) -> None:
    """A tenant may have aimed its webhook at a relay before any door named that.

    An admin may mean one server to take both, but never at the same path, where each event would open the door.
    """
    own = [engine_id, *principal.engines]
    hooks = ids_of(connection, links.c.url, links.c.url != "", links.c.engine_id.not_in(own)) if urls else []
    require_own(orders, principal, urls, hooks)
    for url in urls:
        alike = [hook for hook in hooks if httpx.URL(hook).path == httpx.URL(url).path]
        if alike and _endpoints(orders, alike) & _endpoints(orders, [url]):
            raise Problem("conflict", "Another engine's webhook goes to this very address, and would open the door.")


def require_own(orders: Orders, principal: Principal, urls: Iterable[str], taken: Iterable[str]) -> None:
    """An admin may send anywhere that the allow-list lets them."""
    wanted = [] if principal.is_admin else [httpx.URL(url) for url in urls]
    theirs = _endpoints(orders, [*taken, *filter(None, [orders.site_broker])]) if wanted else set()
    for url in wanted:
        try:
            address = ip_address(url.host)
        except ValueError:
            if url.scheme not in SECURE:  # Its owner could point the name at anything later.
                raise Problem(
                    "forbidden", "Without TLS, only an admin may give a host's name. Give its address."
                ) from None
            # A public web service has many customers, and tells them apart itself.
            found = _endpoints(orders, [str(url)])
            meant = {(host, port) for host, port in found if url.scheme in BROKERS or not ip_address(host).is_global}
        else:
            meant = {(str(getattr(address, "ipv4_mapped", None) or address), port_of(url))}
        if meant & theirs:
            raise Problem("forbidden", "That address is in use elsewhere on this site. Only an admin can share it.")


def require_own_topic(principal: Principal, engine_id: str, action: api.Action) -> None:
    """On the site's broker, any other topic may be another door's, or the heating's."""
    prefix = f"veilface/{engine_id}/"
    if action.type == "mqtt" and not (principal.is_admin or action.url or action.topic.startswith(prefix)):
        raise Problem("forbidden", f"On the site's broker, only an admin may use a topic outside {prefix}.")


def _endpoints(orders: Orders, urls: Iterable[str]) -> set[tuple[str, int]]:
    found = set()
    for url in map(httpx.URL, set(urls)):
        with suppress(OSError, Problem):  # Then Veilface cannot reach it either.
            found |= {(host, port_of(url)) for host in orders.addresses.resolve(url)}
    return found
