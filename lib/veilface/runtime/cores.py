from functools import cache


@cache
def cores() -> int:
    """How many this process can keep busy, given its affinity and its container's CPU limit."""
    from joblib import cpu_count  # It takes some 50 ms, which most commands need not pay.

    return int(cpu_count())
