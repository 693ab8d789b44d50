"""The one checked door for the JSON files that packfed writes and later reads back."""

from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from packfed import files
from packfed.errors import InputError
from packfed.net.records import printable

RunId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class Stored(BaseModel):
    """Unknown keys are ignored: a later release may add some without changing `format`."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)


S = TypeVar("S", bound=Stored)


def decode(kind: type[S], data: bytes, path: Path) -> S:
    """Any bytes give a `kind` or an `InputError`; `path` is for the message."""
    try:
        return kind.model_validate_json(data.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        faults = error.errors()
    for fault in faults:
        if fault["loc"] == ("format",) and type(fault["input"]) is int:
            raise InputError(
                f"{path} is in format {fault['input']}, which this release cannot read",
                "upgrade packfed",
                public_cause="its files are from a later release",
            )
    place = ".".join(map(str, faults[0]["loc"]))
    cause = faults[0]["msg"].removeprefix("Value error, ")
    raise files.damaged(path, printable(f"{place}: {cause}" if place else cause, 200))
