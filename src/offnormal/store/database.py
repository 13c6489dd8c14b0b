"""The state folder: one SQLite file, which every later release must open. The SQL is that of SQLite 3.26."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from offnormal.core.errors import InputError
from offnormal.core.files import replacing
from offnormal.store import recent
from offnormal.store.damage import DAMAGE, check
from offnormal.store.migrations import VERSION, migrate
from offnormal.store.private import make_private

FILE = "state.sqlite"
BEGUN = "state.begun"  # stands beside the file until it has its tables, so that an emptied one is not taken for new
CHECKED = 256 * 2**20  # bytes of the largest file that is read through at every start, which takes a few seconds
PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "fullfsync = ON",  # on macOS a plain fsync leaves the data in the drive's cache
    "secure_delete = FAST",  # some systems would write every freed page again, with zeros
    "temp_store = MEMORY",
    "cache_size = -32768",  # kB
    "wal_autocheckpoint = 3000",  # pages of 4 kB
    "journal_size_limit = 16777216",
)


def open_store(folder: Path) -> sqlite3.Connection:
    """Open the state, and hold it against every other process until this one ends."""
    path = folder / FILE
    with opening(folder):
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                (folder / BEGUN).touch()
                path.touch(0o600)  # SQLite would let everyone read it
                make_private(path)
            store = sqlite3.connect(path, timeout=2)
            try:
                _prepare(store, path)
            except BaseException:
                store.close()
                raise
        except OSError as error:
            raise InputError(f"Cannot keep state in {path}: {error}. Give another folder with --state.") from None
    return store


@contextmanager
def opening(folder: Path) -> Iterator[None]:
    """As `explained`, for a block that only takes up what is stored: a value that it cannot read is damage."""
    with explained(folder):
        try:
            yield
        except InputError:
            raise
        except DAMAGE as error:
            raise _damaged(folder, error) from error


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn a failure of SQLite into a message with its cure."""
    try:
        yield
    except sqlite3.Error as error:
        code = (getattr(error, "sqlite_errorcode", None) or 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            message = f"Another service or job is using {folder}. Stop it, or give another folder with --state."
            raise InputError(message) from None
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            cure = "It is as it was. Make room or mend its permissions, or give another folder with --state."
            raise InputError(f"Cannot keep state in {folder}: {error}. {cure}") from None
        raise _damaged(folder, error) from error


def try_writing(store: sqlite3.Connection) -> None:
    """A write that changes nothing, which shows whether the disk takes any."""
    store.execute(f"PRAGMA user_version = {VERSION}")


def _damaged(folder: Path, cause: object) -> InputError:
    return InputError(
        f"Cannot keep state in {folder}, since {FILE} is damaged ({cause!s:.100}). Restore the folder from a backup. "
        "Or move it away, and the assets start afresh, without their events and notes."
    )


def _prepare(store: sqlite3.Connection, path: Path) -> None:
    store.row_factory = sqlite3.Row
    if not path.stat().st_size and not path.with_name(BEGUN).exists():  # before SQLite writes to it
        raise ValueError("it is empty")
    store.execute("PRAGMA locking_mode = EXCLUSIVE")
    store.execute("BEGIN EXCLUSIVE").execute("COMMIT")
    version = store.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise InputError(
            f"{path} has schema version {version}, and this release of offnormal reads up to {VERSION}. "
            "Upgrade offnormal, or give another folder with --state."
        )
    if version < 1 and not path.with_name(BEGUN).exists():
        raise ValueError("it has no version")
    for pragma in PRAGMAS:
        store.execute(f"PRAGMA {pragma}")
    if 0 < version < VERSION:
        _keep_copy(store, path.with_name(f"state-{version}.sqlite"))
    if version == 1:  # that release let everyone read it, and its log
        for file in path.parent.glob(f"{FILE}*"):
            make_private(file)
    if version < VERSION:
        migrate(store, version)
    path.with_name(BEGUN).unlink(missing_ok=True)
    if path.stat().st_size <= CHECKED:
        check(store)
    store.execute("PRAGMA foreign_keys = ON")  # only now: dropping a table would delete what refers to it
    store.executescript(recent.SCRIPT)


def _keep_copy(store: sqlite3.Connection, path: Path) -> None:
    """The earlier release opens it, under the name of the state's file."""
    with replacing(path) as scratch:
        make_private(scratch)
        with closing(sqlite3.connect(scratch)) as copy:
            store.backup(copy)
