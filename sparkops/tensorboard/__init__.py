"""Logging scalars to TensorBoard from the driver, with numbers gathered on the executors."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparkops.tensorboard.logger import ScalarLogger

__all__ = ["ScalarLogger"]


def __getattr__(name: str) -> Any:
    # Executors import this package for its accumulators, and need not have tensorboardX.
    if name != "ScalarLogger":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sparkops.tensorboard.logger import ScalarLogger

    return ScalarLogger
