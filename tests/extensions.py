"""What tests add to the library. Executors import it, so it imports no test."""

import pyarrow.compute as pc

from sparkops.fit.base import Statistic


class DotProduct(Statistic):
    def of(self, first, second):
        return pc.sum(pc.multiply(first.cells, second.cells)).as_py() or 0

    def merge(self, states):
        return sum(states)

    def result(self, state):
        return state
