import os
import platform
import re
from pathlib import Path

from pydantic import BaseModel, Field

from veilface.runtime.cores import cores


def _describe() -> str:
    processors = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", processors.read_text()) if processors.exists() else None
    processor = named[1] if named else platform.machine()
    return f"{processor}, {cores()} cores, {platform.system()}, Python {platform.python_version()}"


class Report(BaseModel):
    hardware: str = Field(default_factory=_describe)


def memory(pid: int, measure: str) -> int | None:
    """Bytes of VmRSS, or of its peak, VmHWM."""
    status = Path(f"/proc/{pid}/status")
    found = re.search(rf"{measure}:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) << 10 if found else None


def cpu_seconds(pid: int) -> float | None:
    """That a process has used so far, which other work on the machine bears on less than on the clock."""
    stat = Path(f"/proc/{pid}/stat")
    ticks = stat.read_text().rpartition(")")[2].split()[11:13] if stat.exists() else None
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") if ticks else None
