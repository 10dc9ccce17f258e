from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field, model_validator

from veilface.api.decisions import Decision
from veilface.api.fields import EngineId, Request, Text


class CameraRequest(Request):
    engine: EngineId | None = None
    door: EngineId | None = Field(None, description="In place of `engine`: the door that it opens.")
    label: Text | None = None

    @model_validator(mode="after")
    def _stands_somewhere(self) -> Self:
        if not (self.engine or self.door):
            raise ValueError("give the camera's engine or its door")
        return self


class Camera(BaseModel):
    id: str
    engine: str
    door: str | None = None
    label: str | None
    created_at: datetime
    revoked_at: datetime | None


class NewCamera(Camera):
    key: str = Field(description="For `veilface camera send`. Shown once.", repr=False)


class ConnectedCamera(BaseModel):
    id: str
    since: datetime
    frames: int = Field(description="Received on this connection.")


class CameraDecision(Decision):
    camera: str
    at: datetime


class FoundFaces(BaseModel):
    boxes: list[list[tuple[float, float, float, float]]] = Field(description="Left, top, right, bottom, by frame.")


class Disclosure(BaseModel):
    """The leave to show one person's face in one video."""

    video_id: str
    person_id: str
    expires_at: datetime


class SortedFace(BaseModel):
    box: tuple[float, float, float, float]
    whose: str = Field(description="`theirs`, `another`, or `unsure`. A frame has at most one that is `theirs`.")


class SortedFaces(BaseModel):
    faces: list[list[SortedFace]] = Field(description="By frame.")
