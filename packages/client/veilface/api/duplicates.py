"""Two records of one person: finding them, and merging them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from veilface.api.consents import Receipt
from veilface.api.fields import MAX_PHOTOS, Notice, Request, Text
from veilface.api.people import Person

Side = Literal["kept", "other"]


class Duplicate(BaseModel):
    """Two people whom an engine takes for each other."""

    id: str
    engine: str
    person_id: str = Field(description="The one who was registered first.")
    other_id: str
    found_at: datetime
    dismissed: bool = Field(description="Whether an operator has said that they are two people.")


class ScanRequest(Request):
    cursor: Text | None = Field(None, description="The `next_cursor` of the step before.")


class Scan(BaseModel):
    """One step of a scan."""

    photos: int = Field(description="How many were searched for.")
    unusable_photos: int = Field(description="How many were damaged, or showed no usable face.")
    found: int = Field(description="Pairs that were not known before.")
    next_cursor: str | None = Field(description="Null when the scan is done.")
    people_without_photo: int | None = Field(
        None, description="In the last step: those who have no kept photo. Two of them are never compared."
    )


class MergeRequest(Request):
    other: Text = Field(description="The id of the record that ends. The one in the path is kept.")
    name_from: Side | None = Field(None, description="Needed if they have different names.")
    external_id_from: Side | None = Field(None, description="Needed if they have different external ids.")
    attributes_from: Side | None = Field(None, description="Needed if their attributes differ at all.")
    erase_photos: list[Text] = Field(
        [], max_length=2 * MAX_PHOTOS, description=f"Of either record. At most {MAX_PHOTOS} can stay."
    )
    even_if_unlike: bool = Field(False, description="An admin's word that they are one person, whatever the faces.")


class Merge(BaseModel):
    person: Person
    erasures: list[Receipt] = Field([], description="Of `erase_photos`.")
    notices: list[Notice] = Field([], description="Where the stricter of two consents or of two accesses now holds.")
