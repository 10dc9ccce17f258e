"""A typed client for the REST API.

with Client("http://127.0.0.1:8000", api_key) as veilface:
    veilface.enroll(photo_bytes, engines=["office"], name="Ada")
    decision = veilface.identify("office", another_photo)
"""

from veilface.client.cameras import Cameras
from veilface.client.desk import Desk
from veilface.client.doors import Doors
from veilface.client.duplicates import Duplicates
from veilface.client.engines import Engines
from veilface.client.faces import Answer, Embedding, Face, Faces, TimedDecision
from veilface.client.keys import Keys
from veilface.client.operations import Operations
from veilface.client.people import People
from veilface.client.syncing import Syncing
from veilface.client.transport import DEFAULT_URL, ApiError

__all__ = ["DEFAULT_URL", "Answer", "ApiError", "Client", "Embedding", "Face", "TimedDecision"]


class Client(Engines, Faces, People, Duplicates, Syncing, Keys, Doors, Desk, Cameras, Operations):
    """Threads may share one. With `retries`, a busy or restarting server is tried again; no write happens twice."""
