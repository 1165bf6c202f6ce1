"""Each op's form in ONNX, or why it has none."""

from collections.abc import Sequence

from sparkops import ops
from sparkops.ops.fold import NoFold
from sparkops.plan.binding import Plan
from sparkops.plan.steps import Node
from sparkops.serving.onnx.columns import Column
from sparkops.serving.onnx.forms import arrays, labels, numbers, predictors, stock, vectors
from sparkops.serving.onnx.forms.context import Context, Form, element_wise
from sparkops.serving.onnx.forms.expression import expression
from sparkops.serving.onnx.graph import Graph
from sparkops.serving.onnx.layout import NotInOnnx

FORMS: dict[type[ops.Op], Form] = {
    ops.AnyReduce: arrays.any_reduce,
    ops.Assemble: vectors.assemble,
    ops.BestIndex: arrays.best_index,
    ops.Bucketize: element_wise(numbers.bucketize),
    ops.Bucketizer: stock.bucketizer,
    ops.Cast: element_wise(numbers.cast),
    ops.ChooseMaximum: arrays.choose_maximum,
    ops.Clip: element_wise(numbers.clip),
    ops.Cross: labels.cross,
    ops.Expression: expression,
    ops.Fold: labels.fold,
    ops.HashBucket: element_wise(labels.hash_bucket),
    ops.Impute: element_wise(numbers.impute),
    ops.Imputer: stock.imputer,
    ops.LabelEncode: element_wise(labels.label_encode),
    ops.Linear: predictors.linear,
    ops.Lookup: element_wise(labels.lookup),
    ops.MinMaxScaler: stock.min_max_scaler,
    ops.OneHot: vectors.one_hot,
    ops.OneHotEncoder: stock.one_hot_encoder,
    ops.Pad: arrays.pad,
    ops.Pick: arrays.pick,
    ops.PredictedClass: predictors.predicted_class,
    ops.Probabilities: predictors.probabilities,
    ops.QuantileRank: element_wise(numbers.quantile_rank),
    ops.Reduce: arrays.reduce,
    ops.Scale: element_wise(numbers.scale),
    ops.ScaleElements: vectors.scale_elements,
    ops.Stack: arrays.stack,
    ops.StringIndexer: stock.string_indexer,
    ops.TableIndex: labels.table_index,
    ops.Trees: predictors.trees,
    ops.VectorAssembler: stock.vector_assembler,
    ops.VectorScaler: stock.vector_scaler,
    ops.Vocabulary: element_wise(labels.vocabulary),
    NoFold: labels.no_fold,
}
_CUTS_TEXT = "would be cut into parts, which ONNX does otherwise. Do that before the model, and give it the array."
_REFUSALS: dict[type[ops.Op], str] = {ops.Split: _CUTS_TEXT, ops.Tokenize: _CUTS_TEXT}
_ONLY_PYTHON = "goes to an op that only Python can run. Write it as an Expression, or compute it before the model."


def converted(graph: Graph, plan: Plan, node: Node, columns: Sequence[Column]) -> Column:
    op = node.step.op
    if type(op) not in FORMS:
        raise NotInOnnx(_REFUSALS.get(type(op), _ONLY_PYTHON))
    return FORMS[type(op)](op, Context(graph, node.step, plan.sources(node), plan.specs[node.slot]), *columns)
