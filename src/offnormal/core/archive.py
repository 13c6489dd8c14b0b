"""Nested records to a zip of one JSON manifest, arrays and graphs, and back. Nothing is pickled."""

import hashlib
import io
import json
import zipfile
import zlib
from typing import Any

import numpy as np

MANIFEST = "manifest.json"
LARGEST, LARGEST_MANIFEST = 2**30, 2**25  # bytes, unpacked
SQUEEZED = 50  # times its own size that a file may unpack to, beyond the size of a manifest
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError, MemoryError)


def pack(tree: dict[str, Any]) -> bytes:
    """The same tree always gives the same bytes. Its arrays and bytes become members, which the manifest names."""
    members: dict[str, bytes] = {}

    def store(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, bytes):
            name, content = f"graphs/{len(members)}.onnx", value
        else:
            file = io.BytesIO()
            np.save(file, value, allow_pickle=False)
            name, content = f"arrays/{len(members)}.npy", file.getvalue()
        members[name] = content
        return {"$member": name, "sha256": hashlib.sha256(content).hexdigest()}

    manifest = json.dumps(tree, default=store, indent=1).encode()
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in {MANIFEST: manifest, **members}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return file.getvalue()


def unpack(packed: bytes) -> Any:
    """The tree that `pack` was given, with lists for tuples. Damage raises one of DAMAGE."""
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        room = min(LARGEST, 2 * LARGEST_MANIFEST + SQUEEZED * len(packed))
        if (
            sum(one.file_size for one in archive.infolist()) > room
            or archive.getinfo(MANIFEST).file_size > LARGEST_MANIFEST
        ):
            raise ValueError("it unpacks to more than any model does")
        unread = set(archive.namelist())

        def fetch(record: dict[str, Any]) -> Any:
            if record.keys() != {"$member", "sha256"}:
                return record
            name = record["$member"]
            unread.remove(name)  # once each, or a small manifest could fill the memory
            content = archive.read(name)
            if hashlib.sha256(content).hexdigest() != record["sha256"]:
                raise ValueError(f"{name} does not match its checksum")
            return np.load(io.BytesIO(content), allow_pickle=False) if name.endswith(".npy") else content

        return json.loads(archive.read(MANIFEST), object_hook=fetch)
