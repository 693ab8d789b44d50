"""From a job's parties to a link between them, and word to them if this party cannot begin."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from packfed.errors import InputError, PackfedError
from packfed.net import Endpoint, Link, connect, listed
from packfed.net.identity import load_certificate, load_identity
from packfed.runs.events import Caution, Failure, Note, Stage, Watcher
from packfed.runs.requests import Site

# Long enough for peers that are waiting or were started with us, short enough to mend and retry.
_TELLING_SECONDS = 10.0
_EXPIRY_NOTICE = timedelta(days=30)


class Meeting:
    """Checks the certificates and the key at once: a large table takes a while to read."""

    def __init__(self, site: Site, command: str, watch: Watcher, names: Sequence[str]) -> None:
        """`names` are the parties that this one is linked to, and its own."""
        self._site, self._command, self._watch = site, command, watch
        job = site.job
        others = [name for name in names if name != site.party]
        self._others = listed(others)
        self._endpoints: dict[str, Endpoint] = {}
        self.certificates = {}
        for name in names:
            party = job.parties[name]
            if party.certificate is None:
                raise InputError(
                    f"parties.{name} has no certificate",
                    f'{name} runs `packfed keygen {name}`; then set certificate = "{name}.crt"',
                )
            self._endpoints[name] = Endpoint(party.address, party.certificate)
            self.certificates[name] = found = load_certificate(name, party.certificate)
            if found.expires - datetime.now(UTC) < _EXPIRY_NOTICE:
                watch(Caution(f"{name}'s certificate expires on {found.expires:%Y-%m-%d}"))
        assert site.key is not None
        self._key = site.key
        load_identity(site.party, site.key, self.certificates[site.party])

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """For the work before `link`. Its failure is shown at once, and then told to the peers."""
        try:
            yield
        except Exception as error:
            if isinstance(error, PackfedError):
                self._watch(Failure(error))
            with suppress(PackfedError, KeyboardInterrupt):
                self._watch(Stage(f"telling {self._others}", "Ctrl-C skips this"))
                wait = min(self._site.wait, _TELLING_SECONDS)
                self._connect(wait, lambda _: None, error).close(error)
            raise

    def link(self, visitors: Collection[str] = ()) -> Link:
        self._watch(Stage(f"waiting for {self._others}"))
        return self._connect(self._site.wait, self._watch, visitors=visitors)

    def _connect(
        self,
        wait: float,
        watch: Watcher,
        failure: Exception | None = None,
        visitors: Collection[str] = (),
    ) -> Link:
        site = self._site
        terms = site.job.terms() | {"command": self._command}

        def listening(port: int) -> None:
            if not site.rehearsal:
                watch(Note(f"listening on port {port}"))

        def telling(error: BaseException, whom: str) -> None:
            if isinstance(error, PackfedError):
                watch(Failure(error))
            watch(Stage(f"telling {whom}", "Ctrl-C skips this"))

        return connect(
            site.party,
            self._endpoints,
            self._key,
            terms,
            wait,
            site.listen,
            use_proxy=not site.rehearsal,
            on_listening=listening,
            failure=failure,
            hub=site.job.helper("aggregator") if site.job.settings.horizontal else None,
            visitors=visitors,
            on_telling=telling,
        )
