from pydantic import BaseModel, Field


class Readiness(BaseModel):
    status: str = "ready"
    models: list[str] = Field([], description="The face models that can read photos.")
    liveness: bool = Field(False, description="Whether the liveness model is installed.")
    crypto_backend: str | None = Field(None, description="What the lattice scheme runs on.")
    camera_port: int | None = Field(None, description="Where cameras connect, if they can.")
    warnings: list[str] = []


class Check(BaseModel):
    name: str
    level: str = Field(examples=["ok", "warning", "failure"])
    detail: str = Field(description="What was found and, unless it is ok, what to do.")


class Status(BaseModel):
    checks: list[Check]


class StageTime(BaseModel):
    stage: str
    p50_ms: float
    p95_ms: float


class Timings(BaseModel):
    """Of the latest decisions that one replica of edge gave."""

    decisions: int
    stages: list[StageTime]
