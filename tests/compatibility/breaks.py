"""What a program that was written for one OpenAPI document would find broken under another."""

import math

_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems")


class Description:
    def __init__(self, document):
        self._schemas = document["components"]["schemas"]
        self.operations = {
            f"{method.upper()} {path}": operation
            for path, methods in document["paths"].items()
            for method, operation in methods.items()
        }

    def variants(self, schema):
        """The plain schemas of which a value must fit one."""
        if "$ref" in schema:
            return self.variants(self._schemas[schema["$ref"].rpartition("/")[2]])
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return [variant for choice in choices for variant in self.variants(choice)]
        return [schema | ({"enum": [schema["const"]]} if "const" in schema else {})]


def breaks(old_document, new_document):
    old, new = Description(old_document), Description(new_document)
    sent, answered = _Direction(old, new, is_sent=True), _Direction(old, new, is_sent=False)
    for name, before in old.operations.items():
        if (after := new.operations.get(name)) is None:
            yield f"{name}: is gone"
            continue
        if before["operationId"] != after["operationId"]:
            yield f"{name}: has another name in generated clients"
        if after.get("security") and after["security"] != before.get("security"):
            yield f"{name}: takes other credentials"
        yield from sent.schemas(f"{name} parameters", _parameters(before), _parameters(after))
        old_body, new_body = before.get("requestBody", {}), after.get("requestBody", {})
        if new_body.get("required") and not old_body.get("required"):
            yield f"{name} request: is now required"
        yield from sent.contents(f"{name} request", old_body, new_body)
        for status, reply in before["responses"].items():
            if status in after["responses"]:
                yield from answered.contents(f"{name} {status}", reply, after["responses"][status])
            else:
                yield f"{name} {status}: is gone"


def _parameters(operation):
    named = {f"{parameter['in']}.{parameter['name']}": parameter for parameter in operation.get("parameters", [])}
    return {
        "properties": {name: parameter["schema"] for name, parameter in named.items()},
        "required": [name for name, parameter in named.items() if parameter.get("required")],
    }


def _repeated(old_form, new_form):
    """A form's field that is sent once is, on the wire, also a list of one."""
    lists = {
        name: {"type": "array", "items": field, "minItems": 1, "maxItems": 1}
        for name, field in old_form["properties"].items()
        if field.get("type") != "array" and new_form["properties"].get(name, {}).get("type") == "array"
    }
    return old_form | {"properties": old_form["properties"] | lists}


class _Direction:
    """What the old document let a program send, the new must take. What the new may answer, the old must allow."""

    def __init__(self, old, new, is_sent):
        self._old, self._new, self._is_sent = old, new, is_sent

    def contents(self, where, old, new):
        for kind, content in old.get("content", {}).items():
            if kind in new.get("content", {}):
                before, after = content["schema"], new["content"][kind]["schema"]
                before = _repeated(before, after) if kind == "multipart/form-data" else before
                yield from self.schemas(where, before, after)
            else:
                yield f"{where}: {kind} is gone"

    def schemas(self, where, old, new):
        if self._is_sent and "default" in old and new.get("default", old["default"]) != old["default"]:
            yield f"{where}: has another default"
        givers, takers = self._turned(self._old.variants(old), self._new.variants(new))
        for giver in givers:
            kinds = (None, giver.get("type"), "number" if giver.get("type") == "integer" else None)
            fits = [list(self._plain(where, giver, taker)) for taker in takers if taker.get("type") in kinds]
            change = "no longer takes" if self._is_sent else "may now be"
            yield from min(fits, key=len, default=[f"{where}: {change} {giver.get('type', 'anything')}"])

    def _turned(self, first, second):
        """From old and new to giver and taker, or back."""
        return (first, second) if self._is_sent else (second, first)

    def _plain(self, where, giver, taker):
        old, new = self._turned(giver, taker)
        yield from (f"{where}: {limit} has changed" for limit in _tighter(giver, taker))
        yield from (f"{where}: {v!r} is gone" for v in old.get("enum", ()) if v not in new.get("enum", [v]))
        for name in set(taker.get("required", ())) - set(giver.get("required", ())):
            if name in new.get("properties", ()):
                yield f"{where} {name}: {'is now required' if self._is_sent else 'may now be left out'}"
        for name, field in old.get("properties", {}).items():
            if name in new.get("properties", ()):
                yield from self.schemas(f"{where} {name}", field, new["properties"][name])
            else:
                yield f"{where} {name}: is gone"
        for inner in ("items", "additionalProperties"):
            if isinstance(taker.get(inner), dict) and giver.get(inner) is not False:
                parts = (part if isinstance(part := schema.get(inner), dict) else {} for schema in (old, new))
                yield from self.schemas(f"{where}[]", *parts)
        for pair in zip(old.get("prefixItems", ()), new.get("prefixItems", ()), strict=False):
            yield from self.schemas(f"{where}[]", *pair)


def _tighter(giver, taker):
    yield from (name for name in _CEILINGS if taker.get(name, math.inf) < giver.get(name, math.inf))
    yield from (name for name in _FLOORS if taker.get(name, -math.inf) > giver.get(name, -math.inf))
    yield from (name for name in ("pattern", "format") if name in taker and taker[name] != giver.get(name))
    if "enum" in taker and "enum" not in giver:
        yield "enum"
    if taker.get("additionalProperties") is False and giver.get("additionalProperties") is not False:
        yield "additionalProperties"
