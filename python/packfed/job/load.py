"""From a file or a dict to a `Job`, with one-line errors."""

import codecs
import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from packfed.errors import InputError
from packfed.job.schema import Job

JobSource = str | os.PathLike[str] | Mapping[str, Any] | Job

_MAX_BYTES = 4 << 20  # far above a list of every column, far below a data file given by mistake
_EXPECTED = {
    "model_type": "should be a table",
    "dict_type": "should be a table",
    "string_type": "should be text in quotes",
    "string_too_short": "should not be empty",
    "int_type": "should be a whole number",
    "float_type": "should be a number",
    "bool_type": "should be true or false",
}


def load_job(source: JobSource) -> Job:
    """Read and check a job. Paths are relative to its file, or for a dict to the working folder."""
    if isinstance(source, Job):
        return source
    if isinstance(source, Mapping):
        where, folder, data = "the job", Path.cwd(), dict(source)
    elif isinstance(source, str | os.PathLike):
        path = Path(source)
        where, folder, data = str(path), path.absolute().parent, _read(path)
    else:
        raise InputError(f"a job is a path or a dict, not {type(source).__name__}")
    try:
        return Job.model_validate(data, context=folder)
    except ValidationError as error:
        raise _explain(error.errors()[0], where) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}", "`packfed init` writes a job file to edit"
        ) from None
    if len(raw) > _MAX_BYTES:
        raise InputError(f"{path} is over {_MAX_BYTES >> 20} MiB", "is it the job file?")
    utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # PowerShell's `>`
    try:
        return tomllib.loads(raw.decode("utf-16" if utf16 else "utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text", "save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}",
            "text goes in straight quotes, and a path with backslashes in 'single' ones",
        ) from None


def _explain(detail: ErrorDetails, where: str) -> InputError:
    key = ".".join(part for part in detail["loc"] if isinstance(part, str))
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        place = f" in [{key}]" if key and not cause.message.startswith(f"{key}.") else ""
        return InputError(f"{where}: {cause.message}{place}", cause.hint)
    if detail["type"] == "missing":
        return InputError(f"{where}: {key} is missing", "`packfed init` writes a whole job file")
    expected = _EXPECTED.get(detail["type"], str(cause or detail["msg"]).removeprefix("Input "))
    found = json.dumps(detail["input"], ensure_ascii=False, default=str, skipkeys=True)
    return InputError(f"{where}: {key} {expected}, not {found[:80]}")
