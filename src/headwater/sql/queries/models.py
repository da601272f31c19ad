"""The functions of a model, such as BigQuery's ML.PREDICT and Snowflake's FORECAST."""

import re

from sqlglot import exp

from headwater.sql.flows.graph import TRANSFORMATION, Flow, fed_by
from headwater.sql.flows.relations import Relation, Unlisted
from headwater.sql.queries.scopes import Scope

_RESULT = re.compile(
    r"(?i)predicted_.*|ml_.*|centroid_id|nearest_centroids_distance|(?:principal_component|latent_col)_\d+"
    r"|is_anomaly|anomaly_probability|mean_squared_error|normalized_distance|(?:lower|upper)_bound|probability"
    r"|top_feature_attributions|(?:baseline_)?prediction_value|approximation_error"
    r"|result|status|statistics|embedding|full_response"
)


def model_output(call: exp.Expr, scope: Scope, *, keeps_input: bool) -> Relation:
    """A result comes from all that the model learnt from, and all that it is given."""
    model, *given = (scope.query(each) for each in call.expressions if isinstance(each, exp.Query))
    flows = [*(column.flow for column in model.columns), *(flow for each in given for flow in each.flows())]
    result = fed_by(flows, TRANSFORMATION)
    kept = given[0] if given and keeps_input else Relation([], Flow())

    def column(name: str) -> Flow:
        return kept.column(name) if kept.unlisted and not _RESULT.fullmatch(name) else result

    others = Unlisted(column, excluded=frozenset(kept.index))
    return Relation([*kept.columns, others], fed_by(each.rows for each in (model, *given)))
