"""Spark ML stages."""

from sparkops.ml.categorical import Assemble, Cross, HashBucket, OneHot, Split, Vocabulary, VocabularyModel
from sparkops.ml.core import AnyReduce, Bucketize, Cast, ChooseMaximum, Stack
from sparkops.ml.exporting import ExportedModel, export
from sparkops.ml.groups import GroupAnyReduce, GroupChooseMaximum
from sparkops.ml.numeric import Discretize, DiscretizeModel, Impute, ImputeModel, Scale, ScaleModel
from sparkops.ml.pipeline import FeaturePipeline, FeaturePipelineModel

__all__ = [
    "AnyReduce",
    "Assemble",
    "Bucketize",
    "Cast",
    "ChooseMaximum",
    "Cross",
    "Discretize",
    "DiscretizeModel",
    "ExportedModel",
    "FeaturePipeline",
    "FeaturePipelineModel",
    "GroupAnyReduce",
    "GroupChooseMaximum",
    "HashBucket",
    "Impute",
    "ImputeModel",
    "OneHot",
    "Scale",
    "ScaleModel",
    "Split",
    "Stack",
    "Vocabulary",
    "VocabularyModel",
    "export",
]
