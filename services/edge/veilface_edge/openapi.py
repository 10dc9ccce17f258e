"""The published description: edge's routes, whose bodies it reads by hand, together with auth's."""

import json
from typing import Any

from pydantic import BaseModel

from veilface.api import MAX_FRAMES, MAX_STEP_FRAMES
from veilface.runtime.web.problems import MEDIA_TYPE
from veilface_edge.intake.submission import QUERY_FIELDS, STEP_FIELDS

# Any object of an OpenAPI document.
Node = dict[str, Any]

BINARY = "application/octet-stream"
_FILE = {"type": "string", "format": "binary"}
_REQUEST_ID = {"name": "X-Request-ID", "in": "header", "schema": {"type": "string"}, "description": "For the logs."}
BINARY_BODY = {"requestBody": {"required": True, "content": {BINARY: {"schema": _FILE}}}}

# What Swagger UI fills a request in with. Left to itself it makes up a value for every field, which is refused or,
# worse, taken. They follow on from the example of a new engine.
_ENGINE = "office"
# A blank field of a form counts as left out.
_FORM_EXAMPLES: Node = dict.fromkeys(("name", "external_id", "person_id", "challenge", "reference", "access"), "")
_FORM_EXAMPLES |= {"consent": {}} | {step: [""] for step in STEP_FIELDS}
_PHOTO = {"image": "The photo, in base64"}
_JSON_EXAMPLES: dict[str, Node] = {
    "/v1/cameras": {"engine": _ENGINE, "label": "Front door"},
    "/v1/doors": {"id": "front", "engine": _ENGINE},
    "/v1/doors/{door_id}": {"timezone": "Europe/London", "rules": [{"from": "07:00", "to": "19:00"}]},
    "/v1/doors/{door_id}/identify": _PHOTO,
    "/v1/doors/{door_id}/verify": _PHOTO | {"person_id": "The person's id"},
    "/v1/encryption-keys/destroy": {"ids": []},
    "/v1/encryption-keys/rotate": {"kind": "engine", "engine": _ENGINE},
    "/v1/engines/{engine_id}": {"purpose": "Face authentication"},
    "/v1/engines/{engine_id}/identify": _PHOTO,
    "/v1/engines/{engine_id}/import": {"model": "sface", "people": [{"name": "Example", "embedding": [1] * 128}]},
    "/v1/engines/{engine_id}/link": {"new_secret": False},
    "/v1/engines/{engine_id}/log": {"decisions": [{"id": "1", "at": "2025-01-01T09:00:00Z", "outcome": "no_match"}]},
    "/v1/engines/{engine_id}/move": {"model": "facenet-casia"},
    "/v1/engines/{engine_id}/sync": {"rows": [{"external_id": "1001", "name": "Example"}], "dry_run": True},
    "/v1/engines/{engine_id}/scan": {},
    "/v1/engines/{engine_id}/verify": _PHOTO | {"person_id": "The person's id"},
    "/v1/engines/{engine_id}/webhook": {"url": "https://hooks.example/veilface"},
    "/v1/images/seal": _PHOTO,
    "/v1/invitations": {"engines": [_ENGINE]},
    "/v1/keys": {"scopes": ["identify"], "engines": [_ENGINE], "label": "Front door"},
    "/v1/people": _PHOTO,
    "/v1/people/search": {"text": "Hopper"},
    "/v1/people/{person_id}": {"name": "Example"},
    "/v1/people/{person_id}/access/{engine_id}": {"suspended": False},
    "/v1/people/{person_id}/consents/{engine_id}": {},
    "/v1/people/{person_id}/merge": {"other": "The other record's id"},
    "/v1/people/{person_id}/photos": _PHOTO,
    "/v1/people/{person_id}/tokens": {"days": 365},
    "/v1/sign-in": _PHOTO,
}


def json_body(model: type[BaseModel], *, required: bool = True) -> Node:
    return _body({"application/json": _schema(model)}, required)


def binary_reply(media_type: str) -> dict[int | str, Node]:
    return {200: {"content": {media_type: {"schema": _FILE}}}}


def face_body(fields: type[BaseModel], *, embeddings: bool = True, frames: bool = False, answers: bool = False) -> Node:
    schema = _schema(fields)

    def with_face(**face: Node) -> Node:
        properties = face | schema["properties"]
        return schema | {"properties": properties, "required": [*face, *schema.get("required", [])]}

    def several(item: Node, most: int = MAX_FRAMES) -> Node:
        return {"type": "array", "items": item, "minItems": 1, "maxItems": most}

    def with_answer(body: Node, frame: Node) -> Node:
        answer = {"challenge": {"type": "string"}} | dict.fromkeys(STEP_FIELDS, several(frame, MAX_STEP_FRAMES))
        return body | {"properties": body["properties"] | answer} if answers else body

    encoded = {"type": "string", "contentEncoding": "base64"}
    photo = with_answer(with_face(image=encoded), encoded) | {"title": "With a photo"}
    attempt = [with_answer(with_face(images=several(encoded)), encoded) | {"title": "With several frames"}] * frames
    numbers = {"type": "array", "items": {"type": "number"}}
    embedding = with_face(embedding=numbers, model={"type": "string"}) | {"title": "With an embedding"}
    in_query = [
        {"name": name, "in": "query", "schema": {key: value for key, value in field.items() if key != "default"}}
        | {"description": "For a raw body, which has no fields."}
        for name, field in schema["properties"].items()
        if name in QUERY_FIELDS
    ]
    body = _body(
        {
            "multipart/form-data": with_answer(with_face(image=several(_FILE) if frames else _FILE), _FILE),
            "application/json": {"oneOf": [photo, *attempt, embedding]} if embeddings else photo,
            BINARY: _FILE,
        }
    )
    if "engines" in schema["properties"]:  # Or Swagger UI joins them with commas.
        body["requestBody"]["content"]["multipart/form-data"]["encoding"] = {"engines": {"explode": True}}
    # Given several kinds of body and no optional parameter, openapi-python-client writes a module that cannot load.
    return {"parameters": in_query or [_REQUEST_ID]} | body


def merge(edge: Node, auth: Node) -> Node:
    paths = {
        path: auth["paths"].get(path, {}) | edge["paths"].get(path, {})
        for path in sorted({*auth["paths"], *edge["paths"]})
    }
    for path, operation in [(route, operation) for route in paths for operation in paths[route].values()]:
        _add_examples(path, operation.get("requestBody", {}).get("content", {}))
        for status, response in operation["responses"].items():
            if status.endswith("XX"):
                response["content"] = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}}
    schemas = auth["components"]["schemas"] | edge["components"]["schemas"]
    return edge | {"paths": paths, "components": edge["components"] | {"schemas": schemas}}


def _add_examples(path: str, content: Node) -> None:
    if "application/json" in content and path in _JSON_EXAMPLES:
        content["application/json"]["example"] = _JSON_EXAMPLES[path]
    for name, field in content.get("multipart/form-data", {}).get("schema", {}).get("properties", {}).items():
        if name in _FORM_EXAMPLES:
            field["examples"] = [_FORM_EXAMPLES[name]]
        elif name == "engines":
            field["items"]["examples"] = [_ENGINE]


def _body(schemas: dict[str, Node], required: bool = True) -> Node:
    return {"requestBody": {"required": required, "content": {kind: {"schema": s} for kind, s in schemas.items()}}}


def _schema(model: type[BaseModel]) -> Node:
    """Written out in place, since nothing would add its parts to the document's components."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inline(node: Node) -> Node:
        return written_out(definitions[node["$ref"].rpartition("/")[2]]) if "$ref" in node else node

    def written_out(node: Node) -> Node:
        return dict(json.loads(json.dumps(node), object_hook=inline))

    return written_out(schema)
