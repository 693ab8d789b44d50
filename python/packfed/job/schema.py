"""The tables of a job file, and the rules between their keys."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationInfo,
    field_validator,
    model_validator,
)

from packfed.errors import InputError
from packfed.job.protocols import PROTOCOLS
from packfed.job.support import STRICT, Options, Support

# A name must do as a folder on every system, and as a certificate's DNS label (63 characters).
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
# The groups are an IPv6 host, any other host, and the port.
ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):([0-9]{1,5})")


def check_party_name(name: str) -> str:
    """Return `name`, or refuse one that cannot name a folder and a certificate."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{_show(name)} cannot name a party",
            "use up to 63 ASCII letters, digits, - and _, starting with a letter or digit",
        )
    if _WINDOWS_DEVICE.fullmatch(name):
        raise InputError(f"{_show(name)} cannot name a party: Windows reserves it", "rename it")
    return name


def _show(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _require(key: str, value: object, allowed: Collection[object], by: str) -> None:
    if value not in allowed:
        raise InputError(
            f"job.{key} = {_show(value)} is not supported {by}",
            "choose " + " or ".join(map(_show, dict.fromkeys(allowed))),
        )


def _listed(value: object) -> tuple[object, ...]:
    if isinstance(value, str):
        return (value,)
    if isinstance(value, list | tuple):
        return tuple(value)
    raise ValueError("should be a column's name in quotes, or a list of them")


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise ValueError("should list each column once")
    return names


Column = Annotated[str, Field(min_length=1)]
Columns = Annotated[tuple[Column, ...], BeforeValidator(_listed), AfterValidator(_distinct)]
OwnOptions = TypeVar("OwnOptions", bound=Options)


class _Table(BaseModel):
    model_config = STRICT

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        known = cls.known_keys()
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                raise InputError(f"unknown key {_show(key)}", _suggestion(str(key), known))
        return data

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]


def _suggestion(key: str, known: list[str]) -> str:
    homes: dict[str, type[_Table]] = {"[job]": Settings, "[privacy]": Privacy, "a party": Party}
    for home, table in homes.items():
        if key in table.known_keys():
            return f"it belongs under {home}"
    if near := get_close_matches(key.lower(), known, n=1):
        return f"did you mean {_show(near[0])}?"
    return "the keys here are " + ", ".join(known)


class Settings(_Table):
    """`[job]`, with `protocol` and `scheme` resolved. The protocol's own keys are in `options`."""

    model_config = ConfigDict(extra="allow")

    model: str
    partition: str = "vertical"
    protocol: str = ""
    scheme: str = ""
    packing: str = "auto"
    l2: float = Field(default=1.0, ge=0)
    holdout: float = Field(default=0.0, ge=0, lt=1)
    standard_errors: bool | Literal["robust"] = False
    intercept: bool = True

    @classmethod
    def known_keys(cls) -> list[str]:
        own = (key for support in PROTOCOLS.values() for key in support.options.model_fields)
        return list(dict.fromkeys([*cls.model_fields, *own]))

    @field_validator("standard_errors", mode="before")
    @classmethod
    def _one_message(cls, value: object) -> object:
        if not isinstance(value, bool) and value != "robust":
            raise ValueError('should be true, false or "robust"')
        return value

    @field_validator("l2", "holdout")
    @classmethod
    def _no_negative_zero(cls, value: float) -> float:
        return value + 0.0  # -0.0 would hash as another job

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        given = self.model_fields_set
        if "protocol" in given:
            _require("protocol", self.protocol, PROTOCOLS, "by this release")
            fitting, by = {self.protocol: self.support}, f"by protocol {_show(self.protocol)}"
        else:
            fitting, by = PROTOCOLS, "by this release"
        _require("partition", self.partition, [s.partition for s in fitting.values()], by)
        fitting = {name: s for name, s in fitting.items() if s.partition == self.partition}
        _require("model", self.model, [m for s in fitting.values() for m in s.models], by)
        protocol, support = next(item for item in fitting.items() if self.model in item[1].models)

        by = f"by protocol {_show(protocol)}"
        schemes = [self.scheme] if "scheme" in given else list(support.packings)
        _require("scheme", schemes[0], support.packings, by)
        _require("packing", self.packing, [p for s in schemes for p in support.packings[s]], by)
        scheme = next(s for s in schemes if self.packing in support.packings[s])
        _require("standard_errors", self.standard_errors, support.standard_errors, by)
        _require("intercept", self.intercept, support.intercept, by)
        if not support.holdout:
            _require("holdout", self.holdout, [0], by)
        l2 = self.l2 if "l2" in given else support.l2
        if self.standard_errors and l2 != 0:
            raise InputError(
                f"job.standard_errors needs l2 = 0, and l2 is {l2:g}",
                "set l2 = 0 in [job]: a penalised fit has no valid standard errors",
            )
        for key in self.model_extra or ():
            if key not in support.options.model_fields:
                takers = [name for name, s in PROTOCOLS.items() if key in s.options.model_fields]
                raise InputError(
                    f"job.{key} is not supported {by}", f"remove it: it is for {_names(takers)}"
                )
        resolved = self.model_copy(update={"protocol": protocol, "scheme": scheme, "l2": l2})
        resolved.options(support.options).check(resolved)
        return resolved

    def options(self, kind: type[OwnOptions]) -> OwnOptions:
        """The protocol's own keys. `kind` is its `Support.options`."""
        return kind.model_validate(self.model_extra or {})

    def can_use(self, resource: str) -> bool:
        """Whether a party may bring this one of `runs.requests.Resources`."""
        if resource == "device":
            return self.scheme in self.support.on_gpu
        return resource in self.support.resources or resource == self.model == "network"

    @property
    def horizontal(self) -> bool:
        return self.partition == "horizontal"

    @property
    def support(self) -> Support:
        return PROTOCOLS[self.protocol]


class Privacy(_Table):
    """`[privacy]`."""

    min_rows_per_column: int = Field(default=20, ge=0)
    min_events_per_column: int = Field(default=2, ge=0)
    min_cell: int = Field(default=10, ge=0)

    def below_defaults(self) -> dict[str, tuple[int, int]]:
        """Each limit that is set below its default, as (value, default)."""
        defaults = Privacy().model_dump()
        return {key: (value, defaults[key]) for key, value in self if value < defaults[key]}


class Party(_Table):
    """`[parties.NAME]`. Its column keys are checked by `Job.party`, at its own site only."""

    role: Literal["arbiter", "aggregator"] | None = None  # None for a party with data
    id: Columns = ()
    label: Column | None = None
    positive: str | None = None
    weight: Column | None = None
    offset: Column | None = None
    features: Columns | None = None
    exclude: Columns = ()
    categorical: Columns = ()
    address: str | None = None
    certificate: Path | None = None  # absolute

    @field_validator("positive", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> object:
        return _show(value) if isinstance(value, int | float) else value

    @field_validator("address")
    @classmethod
    def _host_and_port(cls, address: str | None) -> str | None:
        if address is not None:
            match = ADDRESS.fullmatch(address)
            if not match or not 0 < int(match[3]) < 2**16:
                raise ValueError('should be a host and a port, such as "bank.example:7401"')
        return address

    @field_validator("certificate", mode="before")
    @classmethod
    def _beside_the_job(cls, path: object, info: ValidationInfo) -> Path | None:
        if path is None:
            return None
        if not isinstance(path, str | Path) or not str(path) or "\0" in str(path):
            raise ValueError("should be a file's path in quotes")
        return Path(info.context or Path.cwd()) / path

    def roles(self) -> list[tuple[str, str]]:
        """Each (column, key) that says what a column is for."""
        single = {"label": self.label, "weight": self.weight, "offset": self.offset}
        return [
            *((column, "id") for column in self.id),
            *((column, key) for key, column in single.items() if column is not None),
            *((column, "features") for column in self.features or ()),
        ]


class Job(_Table):
    """A whole job file, as `load_job` returns it."""

    settings: Settings = Field(alias="job")
    privacy: Privacy = Privacy()
    parties: dict[str, Party]

    @model_validator(mode="after")
    def _parties_fit(self) -> Self:
        folded: dict[str, str] = {}
        for name in map(check_party_name, self.parties):
            if (other := folded.setdefault(name.lower(), name)) != name:
                raise InputError(
                    f"the parties {_names([other, name])} differ only in case",
                    "rename one: on some systems they would share a folder",
                )

        support, protocol = self.settings.support, f"protocol {_show(self.settings.protocol)}"
        for key in support.beyond:
            if getattr(self.privacy, key) > getattr(Privacy(), key):
                raise InputError(
                    f"privacy.{key} is raised, and {protocol} cannot keep that limit",
                    "remove it, or choose another protocol",
                )
        helpers = sorted(party.role for party in self.parties.values() if party.role)
        if helpers != sorted(support.helpers):
            raise InputError(
                f"{protocol} takes {' and '.join(support.helpers) or 'no helper'}, "
                f"and the job has {' and '.join(helpers) or 'none'}",
                "check each party's role; a party with data has none",
            )
        (fewest, most), count = support.data_parties, len(self.data_parties)
        if not fewest <= count <= most:
            takes = f"exactly {most}" if fewest == most else f"{fewest} to {most}"
            raise InputError(
                f"{protocol} takes {takes} parties with data, and the job has {count}",
                "give each party one [parties.NAME] table",
            )
        if count > 2:
            by, errors = f"by {protocol} with {count} parties", self.settings.standard_errors
            _require("model", self.settings.model, support.models_among_many or support.models, by)
            allowed = support.standard_errors_among_many or support.standard_errors
            _require("standard_errors", errors, allowed, by)
        holders = [name for name in self.data_parties if self.parties[name].label]
        if self.settings.horizontal:
            if lacking := [name for name in self.data_parties if name not in holders]:
                raise InputError(
                    f"parties.{lacking[0]} has no label",
                    'in a horizontal job, every owner has label = "COLUMN"',
                )
        elif len(holders) != 1:
            raise InputError(
                f"{_names(holders)} each have a label" if holders else "no party has a label",
                'set label = "COLUMN" for the one party that holds the outcome',
            )
        return self

    @property
    def data_parties(self) -> tuple[str, ...]:
        """Sorted, so that the order of a copy's tables does not matter."""
        return tuple(sorted(name for name, party in self.parties.items() if party.role is None))

    @property
    def label_holder(self) -> str:
        """In a horizontal job, where every owner has the label, the first."""
        return next(name for name in self.data_parties if self.parties[name].label)

    @property
    def partners(self) -> tuple[str, ...]:
        return tuple(name for name in self.data_parties if name != self.label_holder)

    def helper(self, role: str) -> str:
        """The name of the arbiter or the aggregator."""
        return next(name for name, party in self.parties.items() if party.role == role)

    def party(self, name: str) -> Party:
        """The party that this site acts as, once its own column keys are known to make sense."""
        if name not in self.parties:
            raise InputError(
                f"the job has no party {_show(name)}", f"its parties are {_names(self.parties)}"
            )
        party = self.parties[name]
        if fault := self._column_fault(party):
            message = f"parties.{name}{fault[0]}"
            raise InputError(message, fault[1], public_cause=message)
        return party

    def _column_fault(self, party: Party) -> tuple[str, str] | None:
        settings = self.settings
        if party.role is not None:
            for key in sorted(party.model_fields_set - {"role", "address", "certificate"}):
                return f".{key} is for a party with data, not the {party.role}", "remove it"
        elif not (party.id or settings.horizontal):
            return " has no id", 'set id = "COLUMN", the column that the parties match rows by'
        for key in ("positive", "weight", "offset"):
            if party.label is None and getattr(party, key) is not None:
                return f".{key} is for the label holder only", "remove it"
        for key in ("weight", "offset"):
            if getattr(party, key) is not None and key not in settings.support.row_keys:
                by = f"protocol {_show(settings.protocol)}"
                return f".{key} is not supported by {by}", "remove it, or choose another protocol"
        if party.positive is not None and settings.model in ("linear", "poisson"):
            return ".positive is for two-valued labels only", "remove it, or change job.model"
        roles: dict[str, str] = {}
        for column, key in party.roles():
            if roles.setdefault(column, key) != key:
                return f" has {_show(column)} in both {roles[column]} and {key}", "keep one"
        for column in party.exclude:
            if column in roles:
                return f" has {_show(column)} in both {roles[column]} and exclude", "keep one"
        for column in party.categorical:
            if column == party.label and settings.model == "network":
                continue  # its numbers are classes
            default = "features" if party.features is None else None
            if roles.get(column, default) != "features":
                return (
                    f".categorical lists {_show(column)}, which is not a feature",
                    "remove it from categorical, or make it a feature",
                )
        return None

    def terms(self) -> dict[str, JsonValue]:
        """Exactly what the parties must agree on, under flat keys, with defaults resolved."""
        options = self.settings.options(self.settings.support.options).terms(self.settings)
        keys = dict(self.settings) | options
        terms: dict[str, JsonValue] = {f"job.{key}": value for key, value in keys.items()}
        terms |= {f"privacy.{key}": value for key, value in self.privacy}
        terms["parties"] = [*sorted(self.parties)]
        for name, party in sorted(self.parties.items()):
            terms[f"parties.{name}.role"] = party.role or "data"
            terms[f"parties.{name}.label"] = party.label is not None
        return terms

    def digest(self) -> str:
        """SHA-256 of `terms`, in hex: the same in every party's copy."""
        text = json.dumps(self.terms(), sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()


def _names(names: Iterable[str]) -> str:
    return " and ".join(map(_show, names))
