"""Spark ML stages."""

import typing

from sparkops.ml.categorical import Assemble as Assemble
from sparkops.ml.categorical import Cross as Cross
from sparkops.ml.categorical import HashBucket as HashBucket
from sparkops.ml.categorical import OneHot as OneHot
from sparkops.ml.categorical import Split as Split
from sparkops.ml.categorical import Vocabulary as Vocabulary
from sparkops.ml.categorical import VocabularyModel as VocabularyModel
from sparkops.ml.core import AnyReduce as AnyReduce
from sparkops.ml.core import Bucketize as Bucketize
from sparkops.ml.core import Cast as Cast
from sparkops.ml.core import ChooseMaximum as ChooseMaximum
from sparkops.ml.core import Pad as Pad
from sparkops.ml.core import Stack as Stack
from sparkops.ml.encoding import CountEncode as CountEncode
from sparkops.ml.encoding import CountEncodeModel as CountEncodeModel
from sparkops.ml.exporting import ExportedModel as ExportedModel
from sparkops.ml.exporting import export as export
from sparkops.ml.expression import Expression as Expression
from sparkops.ml.groups import GroupAnyReduce as GroupAnyReduce
from sparkops.ml.groups import GroupChooseMaximum as GroupChooseMaximum
from sparkops.ml.labels import Decode as Decode
from sparkops.ml.labels import LabelEncode as LabelEncode
from sparkops.ml.labels import LabelEncodeModel as LabelEncodeModel
from sparkops.ml.numeric import Discretize as Discretize
from sparkops.ml.numeric import DiscretizeModel as DiscretizeModel
from sparkops.ml.numeric import Impute as Impute
from sparkops.ml.numeric import ImputeModel as ImputeModel
from sparkops.ml.numeric import Scale as Scale
from sparkops.ml.numeric import ScaleModel as ScaleModel
from sparkops.ml.pipeline import FeaturePipeline as FeaturePipeline
from sparkops.ml.pipeline import FeaturePipelineModel as FeaturePipelineModel
from sparkops.ml.target_encoding import TargetEncode as TargetEncode
from sparkops.ml.target_encoding import TargetEncodeModel as TargetEncodeModel

if not typing.TYPE_CHECKING:  # Type checkers read the imports instead.
    __all__ = sorted(name for name, value in globals().items() if callable(value))
