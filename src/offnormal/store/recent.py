"""Rows that come a few at a time go to the end of `recent`, and only later among their asset's in `rows`.

Were each put in its place at once, it would cost the disk several pages when it came, and more when it went. The view
`kept` shows both tables as one, by an index of the unsorted rows that is held in memory.
"""

import sqlite3

ROUND = 20  # calls of `sort_some` in which every asset has its turn

SCRIPT = """
CREATE TEMP TABLE unsorted (asset TEXT, time REAL, id INTEGER UNIQUE, PRIMARY KEY (asset, time)) WITHOUT ROWID;
INSERT INTO unsorted SELECT asset, time, id FROM recent
    WHERE NOT EXISTS (SELECT 1 FROM rows WHERE rows.asset = recent.asset AND rows.time >= recent.time);
CREATE TEMP TRIGGER arrived AFTER INSERT ON main.recent BEGIN
    INSERT INTO unsorted VALUES (NEW.asset, NEW.time, NEW.id);
END;
CREATE TEMP VIEW kept AS SELECT asset, time, answer, readings, expected FROM rows UNION ALL
    SELECT unsorted.asset, unsorted.time, answer, readings, expected FROM unsorted CROSS JOIN recent USING (id);
"""


def sort(store: sqlite3.Connection, asset: str) -> None:
    """Move all of an asset's rows to `rows`."""
    _sort(store, "= ?", asset)


def sort_some(store: sqlite3.Connection, turn: int) -> None:
    _sort(store, f"IN (SELECT name FROM assets WHERE rowid % {ROUND} = ?)", turn % ROUND)


def _sort(store: sqlite3.Connection, which: str, parameter: str | int) -> None:
    """Their copies in `recent` stay until all older ones can go too, which frees whole pages."""
    columns = "unsorted.asset, unsorted.time, answer, readings, expected"
    query = f"SELECT {columns} FROM unsorted CROSS JOIN recent USING (id) WHERE unsorted.asset {which}"
    if store.execute(f"INSERT OR REPLACE INTO rows {query}", (parameter,)).rowcount:
        store.execute(f"DELETE FROM unsorted WHERE asset {which}", (parameter,))
        store.execute("DELETE FROM recent WHERE id < coalesce((SELECT min(id) FROM unsorted), 9e18)")
