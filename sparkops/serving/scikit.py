"""A plan as a scikit-learn transformer. Nothing else imports scikit-learn."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin


class PlanTransformer(TransformerMixin, BaseEstimator):
    """Gives one output of an exported model as a matrix. `ServingPlan.to_sklearn` makes one, already fitted.

    >>> from sparkops.ml import OneHot, export
    >>> export(OneHot(inputCol="id", outputCol="hot", size=2), "out/hot", schema="id int")
    >>> transformer = sparkops.load("out/hot").to_sklearn("hot", sparse=False)
    >>> transformer.transform([{"id": 1}]).tolist(), transformer.get_feature_names_out().tolist()
    ([[0.0, 1.0]], ['id=0', 'id=1'])
    """

    def __init__(self, plan: Any, column: str, *, sparse: bool | None = None, nan_is_null: bool | None = None) -> None:
        self.plan = plan
        self.column = column
        self.sparse = sparse
        self.nan_is_null = nan_is_null

    @property
    def feature_names_in_(self) -> Any:
        """The columns that it reads. It ignores any others."""
        return np.array([field.name for field in self.plan._plan.input_fields()], object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns nothing: the plan was fitted on Spark. It refuses rows that lack the label of a TargetEncode."""
        self.plan._require_labels(X, self.nan_is_null)
        return self

    def transform(self, X: Any) -> Any:
        """`X` is a pandas frame, an Arrow table or a list of dicts, with the plan's inputs by name."""
        return self.plan._matrix(X, self.column, self.sparse, self.nan_is_null)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The plan's `feature_names`."""
        return np.array(self.plan.feature_names(self.column), object)
