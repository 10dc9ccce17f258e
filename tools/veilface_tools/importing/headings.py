"""What each column of an import's table is for. A column with no role is an attribute."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from veilface.errors import Explained
from veilface_tools.lists import columns
from veilface_tools.lists.spreadsheets import plain

_PHOTO = re.compile(
    r"(profile|face|badge)?(photo(graph)?|image|picture|headshot|file)s?(path|file|name|filename)?\d*|path"
)
ROLES = {role: patterns for role, patterns in columns.ROLES.items() if role != "email"} | {
    "id": ["externalid", "id", *columns.ROLES["id"]],
    "name": ["name", "fullname", *columns.ROLES["name"]],
    "photo": [],
    "consent_end": ["consent(until|ends?|enddate|expires(at|on)?|expiry(date)?)"],
}
# These say something that a door's rule or a reader may want as well.
_ALSO_ATTRIBUTES = ("first_name", "last_name", "status")
# For a heading in lower case, with its words apart. Each role's doubt is settled by any of the roles beside it.
_DOUBTS = {
    ("id",): (
        r"(?!.*\b(phone|mobile|tel|telephone|post|postal|zip|room|floor|country)\b)"
        r".*(\b(id|no|nr|num|number|code|ref|reference|badge|card|login|username)( \(.*)?\.?$|#$"
        r"|identifier|\b[ug]?uid\b|emplid|nummer|barcode)",
        "people's ids",
    ),
    ("until", "end"): (r".*(expir|\b(exp|valid|until|till|ends?)\b|leaving|terminat)", "the last day of their access"),
}


@dataclass(frozen=True)
class Headings:
    """Each one's place in a row."""

    roles: dict[str, int]
    photos: list[int]
    attributes: dict[int, str]


def is_header(chosen: Mapping[str, str], cells: list[str]) -> bool:
    def has(role: str) -> bool:
        patterns = [re.escape(plain(chosen[role]))] if chosen.get(role) else ROLES[role]
        return any(re.fullmatch(pattern, cell) for pattern in patterns for cell in cells)

    return (has("photo") or any(map(_PHOTO.fullmatch, cells))) and any(map(has, ("id", "name", "last_name")))


def _in_words(heading: str) -> str:
    return re.sub("_|(?<=[a-z])(?=[A-Z])", " ", heading).lower()


def assign(header: list[str], chosen: Mapping[str, str]) -> Headings:
    bare = [plain(heading) or heading for heading in header]
    for heading, count in Counter(each for each in bare if each and not _PHOTO.fullmatch(each)).items():
        if count > 1:
            raise Explained(f"The column `{heading}` appears twice. Rename one.")
    roles = columns.roles_of(header, chosen, ROLES)
    free = [place for place, heading in enumerate(header) if heading and place not in roles.values()]
    photos = [roles["photo"]] if "photo" in roles else [place for place in free if _PHOTO.fullmatch(bare[place])]
    for settling, (pattern, meaning) in _DOUBTS.items():
        doubted = next((header[place] for place in free if re.match(pattern, _in_words(header[place]))), None)
        if doubted and {*roles, *chosen}.isdisjoint(settling):
            raise Explained(
                f'The column `{doubted}` may hold {meaning}. If so, give --column "{settling[0]}={doubted}". '
                f"If no column does, give --column {settling[0]}=."
            )
    kept = sorted({*free, *(roles[role] for role in _ALSO_ATTRIBUTES if role in roles)} - set(photos))
    return Headings(roles, photos, {place: header[place] for place in kept})
