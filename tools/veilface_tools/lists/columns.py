"""What each column of a staff list is for. An export holds salaries and birthdays, so the rest are left out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from veilface.errors import Explained
from veilface_tools.lists.spreadsheets import plain

_WHO = "(employee|emp|staff|member|membership|personnel|worker|associate|person|student|user|payroll|customer|client)"
_OF = "(employment|contract|membership|access)"
# As `plain` gives them. Of a role's patterns, the first that any heading fits is used.
ROLES = {
    "id": ["externalid", f"{_WHO}?(id|idnumber)|{_WHO}(no|nr|num|number|code)"],
    "name": [f"{_WHO}?(full|display)?name"],
    "first_name": [f"{_WHO}?(legal)?(first|given|fore)names?"],
    "last_name": [f"{_WHO}?(legal)?(last|family|sur)name"],
    "start": [
        f"{_OF}?(start|starts|startdate)|(hire|join|joining)date|dateof(hire|joining)|firstday|(valid|access)?from"
    ],
    "end": [f"{_OF}?(end|ends(on)?|enddate)|(leaving|termination|exit)date|dateof(leaving|exit)|last(working)?day"],
    "until": [
        f"(valid|access|paid)?until|(valid|paid)(to|till|thru|through)|dateofexpiry"
        f"|({_OF}|card|account)?(expires(at|on)?|expir(y|ation)(date)?|exp(ire)?date)"
    ],
    "status": [f"({_WHO}|{_OF})?status|(is)?active"],
    "photo": ["(photo|picture|image)(path|file|filename)?"],
    "email": ["(work|business|company)email(address)?", "email(address)?"],
}
_PLAIN_ATTRIBUTES = ("department", "team")


@dataclass(frozen=True)
class Choices:
    """What the operator said. A role's heading may be empty, for none."""

    roles: Mapping[str, str]
    # The heading of each attribute.
    attributes: Mapping[str, str]
    # Those that doors' rules go by, which are stored if a column has their name.
    of_doors: Sequence[str] = ()

    def is_header(self, cells: list[str]) -> bool:
        if "id" in self.roles:
            return plain(self.roles["id"]) in filter(None, cells)
        return any(re.fullmatch(pattern, cell) for pattern in ROLES["id"] for cell in cells)


@dataclass(frozen=True)
class Columns:
    """Each one's place in a row."""

    roles: dict[str, int]
    attributes: dict[str, int]


def roles_of(header: list[str], chosen: Mapping[str, str], known: Mapping[str, Sequence[str]]) -> dict[str, int]:
    if unknown := set(chosen) - set(known):
        raise Explained(f"--column has no role `{min(unknown)}`. It has: {', '.join(known)}.")
    roles = {role: _named(header, heading) for role, heading in chosen.items() if heading}
    free = {place: plain(heading) for place, heading in enumerate(header) if place not in roles.values()}
    without_remarks = {place: plain(header[place].partition("(")[0]) for place in free}
    for role in (role for role in known if role not in chosen):
        fitting = (
            [place for place in form if re.fullmatch(pattern, form[place])]
            for form in (free, without_remarks)
            for pattern in known[role]
        )
        if len(places := next(filter(None, fitting), [])) > 1:
            headings = " and ".join(f"`{header[place]}`" for place in places)
            raise Explained(
                f"The columns {headings} could each be the `{role}`. Say which, as with "
                f'--column "{role}={header[places[0]]}", or rename the others.'
            )
        if places:
            roles[role] = places[0]
    return roles


def assign(header: list[str], choices: Choices) -> Columns:
    roles = roles_of(header, choices.roles, ROLES)
    free = set(map(plain, header)) - set(map(plain, choices.roles.values()))
    if "id" not in roles:
        raise Explained('Another role took the column of ids. Give --column "id=HEADING" too.')
    plainly_meant = {plain(key): key for key in (*_PLAIN_ATTRIBUTES, *choices.of_doors) if plain(key) in free}
    asked = {plain(text) for pair in choices.attributes.items() for text in pair}
    headings_of = {key: key for form, key in plainly_meant.items() if form not in asked} | dict(choices.attributes)
    return Columns(roles, {key: _named(header, heading) for key, heading in headings_of.items() if heading})


def _named(header: list[str], wanted: str) -> int:
    places = [place for place, heading in enumerate(header) if heading == wanted]
    places = places or [place for place, heading in enumerate(header) if heading and plain(heading) == plain(wanted)]
    if len(places) > 1:
        raise Explained(f"The column `{wanted}` appears twice. Rename one.")
    if not places:
        raise Explained(f"The list has no column `{wanted}`. It has: {', '.join(filter(None, header))}.")
    return places[0]
