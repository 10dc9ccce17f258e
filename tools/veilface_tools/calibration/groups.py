"""A table that puts people in groups, so that each group's error rates can be seen."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from veilface.errors import Explained
from veilface_tools.lists import spreadsheets


def read_groups(path: Path, people: Collection[str], encoding: str | None = None) -> dict[str, list[str]]:
    """A person may be in several, on a row for each."""
    sheet = spreadsheets.read(path, {"name", "group"}.issubset, "the columns `name` and `group`", encoding)
    name, group = map([spreadsheets.plain(heading) for heading in sheet.header].index, ("name", "group"))
    groups = defaultdict(list)
    for cells in sheet.rows.values():
        if cells[group] and cells[name] in people:
            groups[cells[group]].append(cells[name])
    if not groups:
        raise Explained(f"No `name` in {path} that has a `group` is the name of a folder of photos.")
    return dict(sorted(groups.items()))
