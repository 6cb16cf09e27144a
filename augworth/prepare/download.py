"""Fetching the files of an official release."""

from dataclasses import dataclass
from pathlib import Path

from augworth.errors import AugworthError


@dataclass(frozen=True)
class Download:
    url: str
    md5: str
    path: Path


def download(item: Download) -> None:
    """The file appears only once it is whole and matches its checksum. One that already does is kept."""
    import pooch

    try:
        pooch.retrieve(
            item.url,
            f"md5:{item.md5}",
            fname=item.path.name,
            path=item.path.parent,
            downloader=pooch.HTTPDownloader(progressbar=True, chunk_size=2**20, timeout=60),
        )
    except (OSError, ValueError) as error:
        raise AugworthError(
            f"Could not download {item.url}: {error}\n"
            f"Try again, set the dataset's `url` to a mirror, or save the file as {item.path} yourself."
        ) from None
