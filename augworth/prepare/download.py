"""Fetching the files of an official release."""

import importlib.metadata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from augworth.errors import AugworthError

CHUNK_BYTES = 2**20
TIMEOUT_SECONDS = 60
READ_BY_ALL = 0o644


@dataclass(frozen=True)
class Download:
    """One file of an official release: where it comes from, its checksum, and where it goes."""

    url: str
    md5: str
    path: Path

    def check(self, md5: str) -> None:
        if md5 != self.md5:
            raise AugworthError(
                f"{self.path} is damaged or not the official file: its md5 sum is {md5}, not {self.md5}. "
                f"Delete it, and download {self.url} again."
            )


def download(item: Download) -> None:
    """Fetch a file, unless it is there. It appears only once it is whole and matches its checksum."""
    import pooch

    # Zenodo refuses the User-Agent that requests sends by default.
    headers = {"User-Agent": f"augworth/{importlib.metadata.version('augworth')}"}
    try:
        pooch.retrieve(
            item.url,
            f"md5:{item.md5}",
            fname=item.path.name,
            path=item.path.parent,
            downloader=pooch.HTTPDownloader(
                progressbar=True, chunk_size=CHUNK_BYTES, timeout=TIMEOUT_SECONDS, headers=headers
            ),
        )
    except (OSError, ValueError) as error:
        raise AugworthError(
            f"Could not download {item.url}: {error}\n"
            f"Try again, set the dataset's `url` to a mirror, or save the file as {item.path} yourself."
        ) from None
    # pooch leaves the file private to its owner, which would lock colleagues out of a shared folder.
    with suppress(OSError):
        item.path.chmod(item.path.parent.stat().st_mode & READ_BY_ALL)
