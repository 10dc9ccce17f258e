"""Frozen, typed records. What each column means is told in storage/tables.py."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # A row may hold a name or a secret, which no error must repeat.
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)
