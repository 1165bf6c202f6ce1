"""Ops: parameters, their validation, an output type and one Arrow kernel. Nothing here loads pyspark."""

from sparkops.ops.any_reduce import AnyReduce
from sparkops.ops.assemble import Assemble
from sparkops.ops.base import Op
from sparkops.ops.bucketize import Bucketize
from sparkops.ops.cast import Cast
from sparkops.ops.choose_maximum import BestIndex, ChooseMaximum, Pick
from sparkops.ops.cross import Cross
from sparkops.ops.hash_bucket import HashBucket
from sparkops.ops.impute import Impute
from sparkops.ops.one_hot import OneHot
from sparkops.ops.scale import Scale
from sparkops.ops.split import Split
from sparkops.ops.stack import Stack
from sparkops.ops.vocabulary import Vocabulary

__all__ = [
    "AnyReduce",
    "Assemble",
    "BestIndex",
    "Bucketize",
    "Cast",
    "ChooseMaximum",
    "Cross",
    "HashBucket",
    "Impute",
    "OneHot",
    "Op",
    "Pick",
    "Scale",
    "Split",
    "Stack",
    "Vocabulary",
]
