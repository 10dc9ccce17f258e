"""Where a person's page and a kiosk keep their credential, besides the browser's own storage.

Safari deletes what a script stored after seven days without a visit, but not a cookie that the server set. The cookie
goes only to this route and is never taken as a credential, so another site can make no request with it.
"""

from typing import Annotated

from fastapi import Header, Path, Request, Response

from veilface.runtime.web.app import BearerKey, create_router

router = create_router(prefix="/remembered/{name}", include_in_schema=False)

# The longest that browsers allow. Each visit renews it.
_SECONDS = 400 * 86_400
_UNCACHED = {"Cache-Control": "no-store"}

Name = Annotated[str, Path(pattern=r"^veilface-[a-z0-9-]{1,40}$")]


@router.get("")
async def recall(name: Name, request: Request, veilface_page: Annotated[str, Header()]) -> Response:
    """No link or form can send that header, and another origin's script would have to ask first."""
    return Response(request.cookies.get(name, ""), media_type="text/plain", headers=_UNCACHED)


@router.put("")
async def remember(name: Name, secret: BearerKey, origin: Annotated[str, Header()] = "") -> Response:
    return _setting(name, secret, _SECONDS, origin)


@router.delete("")
async def forget(name: Name, origin: Annotated[str, Header()] = "") -> Response:
    return _setting(name, "", 0, origin)


def _setting(name: str, value: str, seconds: int, origin: str) -> Response:
    """With no path, a cookie is for this route's folder, wherever a proxy has put that."""
    response = Response(status_code=204, headers=_UNCACHED)
    is_secure = origin.startswith("https:")
    response.set_cookie(name, value, seconds, path=None, secure=is_secure, httponly=True, samesite="strict")
    return response
