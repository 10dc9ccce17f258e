from datetime import datetime

from pydantic import BaseModel, Field

from veilface.api.decisions import Decision
from veilface.api.fields import EngineId, Request, Text


class CameraRequest(Request):
    engine: EngineId
    label: Text | None = None


class Camera(BaseModel):
    id: str
    engine: str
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
