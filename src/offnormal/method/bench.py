"""Where a monitor's kernels run."""

from offnormal.method.kernel import Caller
from offnormal.method.predict.linear import Factors, Linear
from offnormal.method.row import Row


class Bench:
    """Room to work in, and the way into the kernels. A monitor keeps it: making it takes longer than judging a row."""

    def __init__(self, linear: Linear) -> None:
        self.work, self.row, self.call = Factors.blank(linear), Row.blank(linear.trust.shape[1]), Caller()
