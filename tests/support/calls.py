import pytest

from veilface.client import ApiError, Embedding


def face(vector, model="sface"):
    return Embedding(vector.tolist(), model)


def body(vector, **fields):
    return {"embedding": vector.tolist(), "model": "sface", **fields}


def matched(decision):
    return decision.person.id if decision.person else None


def refusal(reply):
    """The status and code of a reply, which must be a whole problem document."""
    assert reply.headers["Content-Type"] == "application/problem+json", reply.text
    document = reply.json()
    assert document["status"] == reply.status_code
    assert document["title"]
    assert document["detail"]
    return reply.status_code, document["code"]


def refused(call, *arguments, **options):
    with pytest.raises(ApiError) as caught:
        call(*arguments, **options)
    return caught.value.code, caught.value.reason
