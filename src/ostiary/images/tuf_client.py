"""Gets trusted_root.json from a TUF repository with python-tuf. Slow to import, and meant for a thread."""

from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from tuf.api.exceptions import DownloadError, DownloadHTTPError, RepositoryError
from tuf.api.metadata import Metadata
from tuf.ngclient.fetcher import FetcherInterface
from tuf.ngclient.updater import Updater

from ostiary.images.trust import read_trust_root
from ostiary.model.lookups import LookupFailed

_TARGET = "trusted_root.json"
_ROLES = ("root.json", "timestamp.json", "snapshot.json", "targets.json")


class _Fetcher(FetcherInterface):
    def __init__(self, get: Callable[[str], tuple[int, bytes]]) -> None:
        self._get = get

    def _fetch(self, url: str) -> Iterator[bytes]:
        try:
            status, body = self._get(url)
        except LookupFailed as error:
            raise DownloadError(str(error)) from None
        if status != 200:
            raise DownloadHTTPError(f"status {status} for {url.rpartition('/')[2]}", status)
        return iter([body])


def update(
    mirror: str, known: dict[str, bytes], get: Callable[[str], tuple[int, bytes]]
) -> tuple[str, datetime]:
    """Return the trust root, and when the metadata that vouches for it expires.

    `known` holds the metadata by file name, at first only the root. It is updated, so that the next
    call notices a rollback.
    """
    with TemporaryDirectory(prefix="ostiary-tuf-") as folder:
        for name, content in known.items():
            Path(folder, name).write_bytes(content)
        try:
            updater = Updater(
                folder, mirror, folder, f"{mirror}/targets", _Fetcher(get), bootstrap=known["root.json"]
            )
            target = updater.get_targetinfo(_TARGET)
            if target is None:
                raise RepositoryError(f"it has no {_TARGET}")
            text = (
                Path(updater.download_target(target)).read_text() or " "
            )  # Empty would mean the public one.
        except (RepositoryError, DownloadError, ValueError) as error:
            raise LookupFailed(f"cannot get the trust root from {mirror}: {error}") from None
        finally:
            known |= {name: path.read_bytes() for name in _ROLES if (path := Path(folder, name)).exists()}
    read_trust_root(text)
    return text, min(Metadata.from_bytes(known[name]).signed.expires for name in _ROLES)
