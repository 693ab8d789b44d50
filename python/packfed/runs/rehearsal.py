"""A rehearsal's sites: throw-away certificates and loopback addresses, in place of the job's."""

import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from packfed import files
from packfed.job import Job, Party
from packfed.runs.requests import Site


@contextmanager
def local_sites(job: Job, wait: float) -> Iterator[dict[str, Site]]:
    from packfed.net import keygen

    def listens(party: Party) -> bool:
        return party.role == "aggregator" or not job.settings.horizontal

    with ExitStack() as stack:
        with files.writing(Path("a temporary folder")):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="packfed-")))
        identities = {name: keygen(name, folder) for name in job.parties}
        parties = {
            name: party.model_copy(
                update={
                    "address": stack.enter_context(_free_address()) if listens(party) else None,
                    "certificate": identities[name].certificate.path,
                }
            )
            for name, party in job.parties.items()
        }
        local = job.model_copy(update={"parties": parties})
        yield {
            name: Site(local, name, identity.key_path, wait, rehearsal=True)
            for name, identity in identities.items()
        }


@contextmanager
def _free_address() -> Iterator[str]:
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        # Linux lets the party listen on a port that is held so, and gives it to nobody else.
        if sys.platform != "linux":
            holder.close()
        yield address
