"""Spark ML stages."""

import sys
import types
import typing

from sparkops.ml.exporting import ExportedModel as ExportedModel, export as export
from sparkops.ml.pipeline import FeaturePipeline as FeaturePipeline, FeaturePipelineModel as FeaturePipelineModel
from sparkops.ml.stages.buckets import (
    Bucketize as Bucketize,
    Discretize as Discretize,
    DiscretizeModel as DiscretizeModel,
)
from sparkops.ml.stages.categorical import (
    Assemble as Assemble,
    Cross as Cross,
    HashBucket as HashBucket,
    OneHot as OneHot,
    Split as Split,
    Vocabulary as Vocabulary,
    VocabularyModel as VocabularyModel,
)
from sparkops.ml.stages.encoding import CountEncode as CountEncode, CountEncodeModel as CountEncodeModel
from sparkops.ml.stages.expression import Expression as Expression
from sparkops.ml.stages.groups import GroupAnyReduce as GroupAnyReduce, GroupChooseMaximum as GroupChooseMaximum
from sparkops.ml.stages.labels import Decode as Decode, LabelEncode as LabelEncode, LabelEncodeModel as LabelEncodeModel
from sparkops.ml.stages.numeric import (
    Impute as Impute,
    ImputeModel as ImputeModel,
    Scale as Scale,
    ScaleModel as ScaleModel,
)
from sparkops.ml.stages.target_encoding import TargetEncode as TargetEncode, TargetEncodeModel as TargetEncodeModel
from sparkops.ml.stages.tensors import (
    AnyReduce as AnyReduce,
    Cast as Cast,
    ChooseMaximum as ChooseMaximum,
    Pad as Pad,
    Stack as Stack,
)

if not typing.TYPE_CHECKING:  # Type checkers read the imports instead.
    __all__ = sorted(name for name, value in globals().items() if callable(value))

# A stage that was pickled with an earlier release names its class and its checks by the module that held them then.
_moved = types.ModuleType("sparkops.ml.moved")
for _module in [module for name, module in sys.modules.copy().items() if name.startswith("sparkops.ml.stages.")]:
    vars(_moved).update({name: value for name, value in vars(_module).items() if not name.startswith("__")})
for _old in ("categorical", "core", "encoding", "groups", "labels", "numeric", "target_encoding"):
    sys.modules[f"sparkops.ml.{_old}"] = _moved
