"""The limits on input, and the sizes that bound memory. docs/reference.md states the limits."""

CHANNELS = 2_000
COLUMNS = 8_000  # room for a time, a value and a quality for each channel
LINE = 1_000_000  # characters
PREAMBLE = 5_000  # lines above the data
WORKBOOK = 400_000_000  # bytes, unpacked
SHEET = 15_000_000  # cells, from the first to the last
SAMPLES = 30_000_000  # in a long or pairs table, which is put in order in memory
GRID = 250_000_000  # rows times channels that such a table aligns to

TOP = 300  # lines, beside comments, in which the header is sought
BLOCK = 8_000_000  # bytes read at a time, and the bytes of a chunk's readings
FETCHED = 100_000  # cells that a database gives at a time
KEPT = 4_000_000  # cells that are kept in memory once they are parsed; more go to a scratch file
