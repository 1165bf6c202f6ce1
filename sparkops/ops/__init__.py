"""Ops: parameters, their validation, an output type and one Arrow kernel. Nothing here loads pyspark."""

from sparkops.ops.any_reduce import AnyReduce as AnyReduce
from sparkops.ops.assemble import Assemble as Assemble
from sparkops.ops.base import Op as Op
from sparkops.ops.bucketize import Bucketize as Bucketize
from sparkops.ops.cast import Cast as Cast
from sparkops.ops.choose_maximum import BestIndex as BestIndex
from sparkops.ops.choose_maximum import ChooseMaximum as ChooseMaximum
from sparkops.ops.choose_maximum import Pick as Pick
from sparkops.ops.cross import Cross as Cross
from sparkops.ops.expression.op import Expression as Expression
from sparkops.ops.fold import Fold as Fold
from sparkops.ops.hash_bucket import HashBucket as HashBucket
from sparkops.ops.impute import Impute as Impute
from sparkops.ops.label_encode import LabelEncode as LabelEncode
from sparkops.ops.lookup import Lookup as Lookup
from sparkops.ops.one_hot import OneHot as OneHot
from sparkops.ops.pad import Pad as Pad
from sparkops.ops.scale import Scale as Scale
from sparkops.ops.scale_elements import ScaleElements as ScaleElements
from sparkops.ops.split import Split as Split
from sparkops.ops.stack import Stack as Stack
from sparkops.ops.table_index import TableIndex as TableIndex
from sparkops.ops.vocabulary import Vocabulary as Vocabulary
