"""What can go wrong between a page and Veilface. `route` is a glob of what follows /v1/."""

from contextlib import contextmanager, suppress

from playwright.sync_api import Error


@contextmanager
def _intercepted(page, method, route, handle):
    def intercept(request):
        return handle(request) if request.request.method == method else request.fallback()

    page.route(pattern := f"**/v1/{route}", intercept)
    yield
    page.unroute(pattern, intercept)


def lost(page, method, route):
    """The request is carried out, and its reply never comes."""
    return _intercepted(page, method, route, lambda request: (request.fetch(), request.abort()))


def refused(page, method, route, status, code, detail, reason=None):
    problem = {"status": status, "code": code, "detail": detail, "reason": reason}
    return _intercepted(page, method, route, lambda request: request.fulfill(status=status, json=problem))


@contextmanager
def delayed(page, method, route):
    """Requests go on only at the end of the block."""
    held = []
    with _intercepted(page, method, route, lambda request: held.append(request)):
        yield
        for request in held:
            with suppress(Error):  # The page may have given up on it.
                request.continue_()
