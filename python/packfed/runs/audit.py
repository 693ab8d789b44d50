"""audit.jsonl: one line for each disclosure, in the file before the disclosure is made."""

import json
import os
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from packfed import files


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class AuditLog:
    """Only ever appends: what an earlier attempt disclosed stays disclosed."""

    def __init__(self, path: Path | None, run_id: str, party: str) -> None:
        self._path = path
        self._origin = {"run_id": run_id, "party": party}
        self.logged: Counter[str] = Counter()  # by this attempt

    def record(self, disclosure: dict[str, Any]) -> None:
        self.logged[disclosure["disclosure"]] += 1
        if self._path is None:
            return
        line = json.dumps({"time": now(), **self._origin, **disclosure}).encode() + b"\n"
        with files.writing(self._path), self._path.open("ab", buffering=0) as file:
            whole_lines = file.seek(0, os.SEEK_END)
            try:
                while line:
                    line = line[file.write(line) :]
            except OSError:
                file.truncate(whole_lines)  # A full disk must not leave half a line.
                raise
