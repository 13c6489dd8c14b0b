import pytest

from offnormal import reader


@pytest.fixture
def save(tmp_path):
    """Write text, or bytes, to a file."""

    def write(content, name="plant.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def load(save):
    """The one run in a text, under the settings given."""

    def read(content, schema=None, events=None, start=None, until=None, **settings):
        events = save(events, "log.csv") if isinstance(events, str) else events
        options = {"schema": schema, "events": events, "start": start, "until": until}
        (run,) = reader.read(save(content), reader.ReadSettings(**settings), **options)
        return run

    return read
