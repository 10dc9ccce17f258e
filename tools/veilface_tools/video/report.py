from typing import Self

from pydantic import BaseModel, Field

from veilface.runtime.timing import Stopwatch


class Report(BaseModel):
    id: str = Field(description="The video's, as the audit log has it.")
    frames: int = 0
    frames_with_faces: int = 0
    is_cut_short: bool = Field(False, description="The source ended before the length that it states.")
    sound_left_out: list[str] = Field([], description="The tracks that no kind of file could take.")
    frames_per_second: float = 0
    stage_seconds: dict[str, float] = Field({}, description="What the command waited for. Stages overlap.")

    def timed(self, stopwatch: Stopwatch) -> Self:
        self.frames_per_second = round(self.frames / stopwatch.elapsed(), 1)
        self.stage_seconds = {name: round(seconds, 2) for name, seconds in stopwatch.seconds.items()}
        return self


class Disclosed(Report):
    frames_shown: int = Field(0, description="Those in which the person's face is shown, if only in part.")
