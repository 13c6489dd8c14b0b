"""The models that a state folder holds, so that a row from before a service is judged as it was then."""

import sqlite3

from offnormal.method.diagnoser import Diagnoser
from offnormal.store import model_file
from offnormal.store.accepted import AcceptedModels


class StoredModels:
    """Its changes join the store's open transaction."""

    def __init__(self, store: sqlite3.Connection) -> None:
        self._store = store

    def standing(self, asset: str, base: Diagnoser) -> Diagnoser:
        """The model of the asset's file, or what accepts have made of it."""
        accepted = AcceptedModels(self._store).standing(asset, base.fingerprint)
        return model_file.loads(accepted["file"], "its accepted model") if accepted else base

    def find(self, fingerprint: str) -> Diagnoser | None:
        query = (
            "SELECT file FROM models WHERE fingerprint = ?1"
            " UNION ALL SELECT file FROM accepted WHERE fingerprint = ?1 AND file NOT NULL"
        )
        row = self._store.execute(query, (fingerprint,)).fetchone()
        return row and model_file.loads(row["file"], "A model in the state folder")

    def keep(self, model: Diagnoser) -> None:
        """Keep a model file, and drop those that can judge no row any more."""
        if self._store.execute("SELECT 1 FROM models WHERE fingerprint = ?", (model.fingerprint,)).fetchone():
            return
        if any(one.serviced for one in model.summary.accepted):
            parents = [(one.parent,) for one in model.summary.accepted]
            self._store.executemany("UPDATE models SET before_service = 1 WHERE fingerprint = ?", parents)
        self._store.execute(
            "DELETE FROM models WHERE NOT before_service"
            " AND fingerprint NOT IN (SELECT model FROM monitors UNION SELECT base FROM accepted)"
        )
        self._store.execute("INSERT INTO models VALUES (?, 0, ?)", (model.fingerprint, model_file.dumps(model)))
