from fastapi import APIRouter

from veilface import api
from veilface_auth.consents import service
from veilface_auth.dependencies import Anyone, Store

router = APIRouter(prefix="/v1", tags=["consent"])


@router.get("/offers")
def list_offers(principal: Anyone, database: Store) -> api.Page[api.Offer]:
    """For a person's token or an invitation: the engines that they may opt in to, each with its notice."""
    with database.read() as connection:
        return service.offers(connection, principal)
