"""The live part of `offnormal demo`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from offnormal import reader
from offnormal.core.errors import InputError
from offnormal.core.run import Run
from offnormal.service.replay import replay
from offnormal.service.server import serve
from offnormal.service.settings import Settings
from offnormal.store import model_file

SECONDS = 120  # that the longest file takes to play


def show_live(model: Path, files: list[Path], folder: Path) -> None:
    """Serve the model on a free loopback port and play each file in as an asset, until interrupted."""
    diagnoser = model_file.load(model)
    runs = reader.read(files, reader.ReadSettings(**diagnoser.reading), schema=diagnoser.schema)
    rate = max(map(len, runs)) / SECONDS

    def play(run: Run, address: str) -> None:
        try:
            for _ in replay([run], address, rate=rate):
                pass
        except InputError as error:
            print(error, file=sys.stderr)

    def ready(address: str) -> None:
        print(f"The live page is at {address} (Ctrl+C stops it)", flush=True)
        for run in runs:
            Thread(target=play, args=(run, address), daemon=True).start()

    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="live-", dir=folder) as state:  # an old state would take every sample as a repeat
        serve(model, Path(state), Settings(), "127.0.0.1", 0, ready)
