from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

# The strictest last.
Liveness = Literal["off", "passive", "challenge"]
Step = Literal["left", "right"]

DEFAULT_LIVENESS_THRESHOLD = 0.3
# With two ways to turn, one recording fits one challenge in 16.
CHALLENGE_STEPS = 4
MAX_STEP_FRAMES = 4


class Challenge(BaseModel):
    """Turns of the head for a person to make. It can be answered once, with the key that asked for it."""

    id: str
    steps: list[str] = Field(
        description="`left` is the person's own: towards the right of an unmirrored picture.",
        examples=[["left", "right", "right", "left"]],
    )
    expires_at: datetime
