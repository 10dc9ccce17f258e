"""multipart/form-data, in memory, by python_multipart's MultipartParser.

Starlette's form parser writes a large upload to a temporary file. The library's FormParser refuses a part in
base64 that has an odd number of line breaks.
"""

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartState, parse_options_header

from veilface.errors import Problem

_MAX_PARTS = 128


def parse_multipart(body: bytes, content_type: str) -> list[tuple[str, bytes]]:
    """Each part's name and content. File names and part types are ignored."""
    malformed = Problem("invalid_request", "The multipart body is malformed or cut short. Send it again.")
    parts: list[tuple[str, bytes]] = []
    header, value, content = bytearray(), bytearray(), bytearray()
    name = b""

    def end_header() -> None:
        nonlocal name
        if header.lower() == b"content-disposition":
            name = parse_options_header(bytes(value))[1].get(b"name", b"")
        header.clear()
        value.clear()

    def end_part() -> None:
        nonlocal name
        if len(parts) == _MAX_PARTS:
            raise Problem("invalid_request", f"A form may have at most {_MAX_PARTS} fields.")
        parts.append((name.decode(errors="replace"), bytes(content)))
        name = b""
        content.clear()

    try:
        parser = MultipartParser(
            parse_options_header(content_type)[1][b"boundary"],
            {
                "on_header_field": lambda data, start, end: header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: value.extend(data[start:end]),
                "on_header_end": end_header,
                "on_part_data": lambda data, start, end: content.extend(data[start:end]),
                "on_part_end": end_part,
            },
        )
        parser.write(body)
    except (FormParserError, KeyError, ValueError):
        raise malformed from None
    if parser.state != MultipartState.END:
        raise malformed
    return parts
