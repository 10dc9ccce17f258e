"""How many clusters a gallery should have, and when to make them again."""

import math

MIN_CLUSTER = 20
# Past this, a cluster would be only a few blocks, and each one's edges would waste more than pruning saves.
MAX_AUTOMATIC = 64


def wanted(templates: int, configured: int | None) -> int:
    """500 templates make five clusters, and 82,000 the full 64. One cluster is none."""
    automatic = min(MAX_AUTOMATIC, round(math.sqrt(templates / MIN_CLUSTER)))
    count = min(automatic if configured is None else configured, templates // MIN_CLUSTER)
    return count if count > 1 else 0


def is_stale(templates: int, configured: int | None, asked_for: int, added_since: int) -> bool:
    """All the triggers are geometric, so the work over a gallery's life is in proportion to its size."""
    count = wanted(templates, configured)
    if asked_for and 2 * count <= asked_for:
        return True
    return count > 0 and (count >= 1.2 * asked_for or 3 * added_since >= templates)
