"""What a recipe's tables are made of."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Count = Annotated[int, Meta(ge=1, le=100_000)]
Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
MaxFeatures = Count | Annotated[float, Meta(gt=0, le=1)] | Literal["sqrt"]  # a count or a share


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a recipe, in which a misspelt key is an error."""
