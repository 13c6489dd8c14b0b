"""Bad input gets a message, and never a traceback or all the memory."""

import subprocess
import sys
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from offnormal import reader
from offnormal.core.errors import InputError

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from offnormal import reader
from offnormal.core.errors import InputError
for path in sys.argv[1:]:
    try:
        reader.read(path)
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_input_past_each_limit_is_refused_under_a_memory_cap(save, tmp_path):
    def wide(count):
        return "".join(",".join(f"{start}{i}" for i in range(count)) + "\n" for start in ("c", "1.", "2."))

    with xlsxwriter.Workbook(tmp_path / "corner.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["a", 1, 2])
        sheet.write("XFD1048576", 1)
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(401_000_000))
    slow = "".join(f"slow{i},{i + 0.5},1\n" for i in range(1900))
    refusals = {
        save(wide(2001), "channels.csv"): "2,000 channels",
        save(wide(8001), "columns.csv"): "limit is 8,000",
        save("tag,time,value\n" + "".join(f"t{i},{i},1\n" for i in range(50_000)), "tags.csv"): "2,000 channels",
        save("a,b\n1,2\n" + "3" * 30_000_000, "line.csv"): "1,000,000 characters",
        save("tag,time,value\n" + slow + "".join(f"a,{i},1\n" for i in range(140_000)), "grid.csv"): "250,000,000",
        save(wide(2000) + "1\n" * 1_000_000, "short.csv"): "lack most",
        tmp_path / "corner.xlsx": "15,000,000 cells",
        tmp_path / "packed.xlsx": "400 MB",
    }
    done = subprocess.run([sys.executable, "-c", CAPPED, *refusals], capture_output=True, text=True, check=True)
    for (path, limit), message in zip(refusals.items(), done.stdout.splitlines(), strict=True):
        assert path.name in message
        assert limit in message


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "no rows"),
        ("a.csv", b"time,a\n", "no rows"),
        ("a.csv", b"time,Pump 1,Pump 2\n", "no rows"),
        ("a.csv", b"time,name\n2024-01-01,x\n2024-01-02,y\n", "no column of readings"),
        ("a.csv", b"\x89PNG\r\n\x1a\n" + bytes(range(128, 256)), "an image"),
        ("a.parquet", b"PAR1 cut short", "Parquet"),
        ("a.xlsx", b"a,b\n1,2\n", "workbook"),
        ("a.csv.gz", b"a,b\n1,2\n", "Cannot read"),
    ],
)
def test_a_file_without_data_gets_a_message(save, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}|{message}.*{name}"):
        reader.read(save(content, name))


def test_what_is_no_table_gets_a_message(tmp_path):
    for data in (tmp_path / "absent.csv", tmp_path, [], 5, None, np.zeros((2, 2, 2)), np.zeros((0, 3))):
        with pytest.raises(InputError):
            reader.read(data)


@pytest.mark.parametrize(
    "setting", [{"timezone": "Mars"}, {"encoding": "rot13"}, {"period": 0}, {"time_unit": "m"}, {"separater": ";"}]
)
def test_a_wrong_setting_is_refused(setting):
    with pytest.raises(ValidationError, match=next(iter(setting))):
        reader.ReadSettings(**setting)


MINUTES = [f"2024-10-27 02:{i:02}:00" for i in range(0, 60, 5)]
SAMPLES = [
    "Plant\ntime,a,b,fault\n,kW,°C,\n" + "".join(f"{t},{i}.5,ON,{i // 6}\n" for i, t in enumerate(MINUTES)),
    "tag;time;value;status\n" + "".join(f"T{i % 2};{t};{i},5;Good\n" for i, t in enumerate(MINUTES)),
    "Time\ta\tTime\tb\n" + "".join(f"{t}\t{i}\t{t}\t7\n" for i, t in enumerate(MINUTES)),
    "Date,Time,run,a\n" + "".join(f"13/01/24,1:0{i} PM,r{i // 5},{i}\n" for i in range(10)),
    "".join(f" {i / 4} {i * i} 1e3\n" for i in range(30)),
    "start,end,cause\n" + "".join(f"{t},{MINUTES[-1]},leak\n" for t in MINUTES[:3]),
]
SCRAPS = [
    *",;\t \n\r\"'#-+.:/\0=()[]*^$",
    "",
    "NaN",
    "1e308",
    "-1e308",
    "9" * 30,
    "Bad",
    "time",
    "value",
    "tag",
    "٣",
    "Z",
    "+01:00",
]
SCRAPS += ["0001-01-01", "9999-12-31 23:59", "1970-01-01", "12:00", "1700000000", "\n\n", "quality", "run", "^a.*$"]
edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 40), st.sampled_from(SCRAPS) | st.text(max_size=3)), max_size=6
)


@settings(max_examples=200)
@given(st.sampled_from(SAMPLES), edits, st.booleans())
def test_damaged_text_is_read_or_refused(text, edits, as_log):
    for place, length, scrap in edits:
        start = int(place * len(text))
        text = text[:start] + scrap + text[start + length % 8 * (length // 8) :]
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        damaged, sound = Path(folder, "damaged.csv"), Path(folder, "sound.csv")
        damaged.write_bytes(text.encode())
        sound.write_bytes(SAMPLES[0].encode())
        runs = reader.read(sound, events=damaged) if as_log else reader.read(damaged)
        assert reader.describe(runs)["rows"]
        for run in runs:
            assert (np.diff(run.time) > 0).all()
            assert run.values.shape == (len(run), len(run.channels))
