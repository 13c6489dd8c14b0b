"""What every service would do before it is ready: the imports, and loading the kernels with a first model."""

from pathlib import Path

import apprise  # noqa: F401

import offnormal
from offnormal.service import jobs, server  # noqa: F401
from offnormal.service.notify import courier
from offnormal.service.sources import opcua

offnormal.load(Path(__file__).parents[1] / "spine" / "stored" / "format-2" / "model.offnormal")
# No test waits for long between two tries.
courier.LONGEST_WAIT = jobs.LONGEST_WAIT = opcua.RETRY = 0.5
