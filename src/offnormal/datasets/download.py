"""Published files, fetched once into the user's cache and checked against their checksums."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import pooch

from offnormal.core.errors import InputError


@dataclass(frozen=True)
class Download:
    """Files under one address."""

    base_url: str
    checksums: dict[str, str]  # a file's path under the address -> its SHA-256


def listed(name: str) -> dict[str, str]:
    """The checksums in one of this package's `.sha256` files."""
    lines = files("offnormal.datasets").joinpath(f"{name}.sha256").read_text(encoding="ascii").splitlines()
    return {path: digest for digest, path in map(str.split, lines)}


def cache(name: str) -> Path:
    """Where a downloaded or simulated set is kept."""
    return Path(pooch.os_cache("offnormal")) / name


def fetch(download: Download, folder: Path) -> Path:
    """Fill `folder`. A file that is already there and sound is kept, and one that fails its checksum never lands."""
    fetcher = pooch.create(folder, download.base_url, registry=download.checksums)
    for name in download.checksums:
        try:
            fetcher.fetch(name)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot download {download.base_url}{name}: {error}\n"
                "Try again, or get the files another way and name their folder with --source."
            ) from error
    return folder
