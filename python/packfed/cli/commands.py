"""The commands and their options. Each imports its libraries when it runs, to start quickly."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Context, Option

from packfed import files
from packfed._core import __version__
from packfed.errors import InputError
from packfed.runs.events import Note
from packfed.runs.requests import WAIT_SECONDS

if TYPE_CHECKING:
    from packfed.api.calls import Call

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

_AS = Option("--as", metavar="NAME", help="The party that this site is.")
JobFile = Annotated[Path, Argument(metavar="JOB", help="The job file.", readable=False)]
Party = Annotated[str | None, _AS]
Data = Annotated[
    list[str] | None,
    Option(
        metavar="FILE",
        help="This party's table. Without --as, rehearse here: give NAME=FILE for each party.",
    ),
]
Key = Annotated[Path | None, Option(metavar="FILE", help="This party's key, from keygen.")]
Wait = Annotated[float, Option(metavar="SECONDS", help="How long to wait for the peers.")]
Listen = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Listen here, not on the job's port.")
]
Force = Annotated[bool, Option("--force", help="Replace a finished output.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"packfed {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Train one model across organisations that may not pool their data."""


@app.command()
def demo(
    context: Context,
    rows: Annotated[
        int | None, Option(metavar="N", help="Use a synthetic table of this many rows.")
    ] = None,
) -> None:
    """Run a whole job on sample data, in a scratch folder."""
    from packfed.cli.demo import demo

    demo(rows, context.obj)


@app.command()
def keygen(name: Annotated[str, Argument(metavar="NAME", help="The party's name.")]) -> None:
    """Make a party's key and certificate: NAME.key and NAME.crt."""
    from packfed.job import check_party_name
    from packfed.net.identity import keygen

    identity = keygen(check_party_name(name))
    certificate = identity.certificate
    print(f"key          {identity.key_path} (keep it on this machine)")
    print(f"certificate  {certificate.path} (give it to the other parties)")
    print(f"fingerprint  {certificate.fingerprint}")
    print(f"expires      {certificate.expires:%Y-%m-%d}")


@app.command()
def init(context: Context, force: Force = False) -> None:
    """Write a commented job.toml."""
    from packfed.job import TEMPLATE

    path = Path("job.toml")
    if os.path.lexists(path) and not force:
        raise InputError(f"{path} already exists", "move it away, or add --force to replace it")
    files.write_atomically(path, TEMPLATE)
    context.obj(Note(f"wrote {path}; edit it, then run `packfed check`"))


@app.command()
def check(
    context: Context,
    job: JobFile,
    party: Annotated[str, _AS],
    data: Annotated[list[str] | None, Option(metavar="FILE", help="This party's table.")] = None,
    key: Key = None,
    wait: Wait = WAIT_SECONDS,
    listen: Listen = None,
) -> None:
    """Look for mistakes before a long run.

    Shows how each column is read, the rows that the privacy limits need, and who learns what. With
    --key it tests the link too, to a peer that runs the same command.
    """
    from packfed.cli.check import check

    check(_call(job, party, data, key, wait, listen), party, context.obj)


@app.command()
def train(
    context: Context,
    job: JobFile,
    out: Annotated[Path, Option(metavar="FOLDER", help="The results go in FOLDER/NAME/.")],
    data: Data = None,
    party: Party = None,
    key: Key = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that stopped.")] = False,
    force: Force = False,
    wait: Wait = WAIT_SECONDS,
    listen: Listen = None,
    memory: Annotated[
        str | None, Option(metavar="SIZE", help="Keep a party's memory under this, such as 2GB.")
    ] = None,
    scheduler: Annotated[
        list[str] | None,
        Option(metavar="ADDRESS", help="This party's Dask scheduler; to rehearse, NAME=ADDRESS."),
    ] = None,
    device: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="cpu or cuda; to rehearse, also PARTY=cuda."),
    ] = None,
) -> None:
    """Train the job's model, as one party or as a rehearsal of all."""
    from packfed.api import calls

    call = _call(job, party, data, key, wait, listen)
    call = replace(call, memory=memory, scheduler=_each("--scheduler", party, scheduler))
    call = replace(call, device=_each("--device", party, device))
    results = calls.train(call, out, context.obj, resume=resume, force=force)
    calls.announce(results, out, context.obj)


@app.command()
def predict(
    context: Context,
    job: JobFile,
    data: Data,
    model: Annotated[Path, Option(metavar="FOLDER", help="What train had as --out.")],
    out: Annotated[
        Path, Option(metavar="FILE", help="The scores; the record and audit log go beside them.")
    ],
    party: Party = None,
    key: Key = None,
    force: Force = False,
    wait: Wait = WAIT_SECONDS,
    listen: Listen = None,
) -> None:
    """Score new rows, as one party or as a rehearsal of all."""
    from packfed.api import calls

    call = _call(job, party, data, key, wait, listen)
    calls.predict(call, model, out, context.obj, force=force, wanted=False)


@app.command()
def bench(
    shape: Annotated[
        list[str] | None, Option(metavar="MxN", help="Outputs by inputs; may be repeated.")
    ] = None,
    packing: Annotated[
        list[str] | None, Option(metavar="NAME", help="As for MatVec; may be repeated.")
    ] = None,
) -> None:
    """Time the encrypted matrix-vector product on this machine."""
    from packfed.cli.bench import bench

    bench(shape, packing)


def _call(
    job: Path,
    party: str | None,
    data: list[str] | None,
    key: Path | None,
    wait: float,
    listen: str | None,
) -> "Call":
    from packfed.api.calls import Call
    from packfed.job import load_job

    return Call(load_job(job), _each("--data", party, data), party, key, wait, listen)


def _each(option: str, party: str | None, given: list[str] | None) -> str | dict[str, str] | None:
    """One party's value, or in a rehearsal each one's, from NAME=VALUE."""
    if not given:
        return None
    what = "table" if option == "--data" else option.removeprefix("--")
    if party is not None:
        if len(given) > 1:
            hint = f"give {option} once; or leave out --as, to rehearse"
            raise InputError(f"{party} takes its own {what} alone", hint)
        return given[0] if os.path.lexists(given[0]) else given[0].removeprefix(f"{party}=")
    tables: dict[str, str] = {}
    for entry in given:
        name, equals, path = entry.partition("=")
        if not equals:
            return entry  # The call says what a rehearsal needs, with the job's own names.
        if name in tables:
            raise InputError(f"{option} names {name} twice", f"give each party one {what}")
        tables[name] = os.path.expanduser(path)  # noqa: PTH111 - not every shell expands a=~/b
    return tables
