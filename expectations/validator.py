"""Validate rows against a suite. The only import of Great Expectations."""

import os
from functools import cache

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
import pyarrow as pa
from great_expectations.core import ExpectationValidationResult
from great_expectations.core.batch_definition import BatchDefinition
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from reviewdesk.expectations.rules import Result, Suite


def validate(rows: pa.Table, suite: Suite) -> list[Result]:
    # DuckDB's sums of integers come as decimals, which pandas would hold as objects.
    types = [field.with_type(pa.float64()) if pa.types.is_decimal(field.type) else field for field in rows.schema]
    frame = rows.cast(pa.schema(types)).to_pandas()
    batch = _batch_definition().get_batch({"dataframe": frame})
    validated = batch.validate(gx.ExpectationSuite("changed rows", suite), result_format="BASIC")
    return list(map(_result, validated.results))


@cache
def _batch_definition() -> BatchDefinition:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    asset = context.data_sources.add_pandas("warehouse").add_dataframe_asset("rows")
    return asset.add_batch_definition_whole_dataframe("changed")


def _result(result: ExpectationValidationResult) -> Result:
    assert result.expectation_config
    found, asked = result.result, result.expectation_config.kwargs
    observed: str | None
    if "observed_value" in found:
        expected = "" if result.success else f", not {asked.get('value', asked.get('min_value'))}".removesuffix(".0")
        observed = f"{found['observed_value']:.0f}{expected}"
    elif found.get("unexpected_count"):
        observed = f"{found['unexpected_count']} of {found['element_count']} rows break it"
    else:
        observed = None if result.success else "it could not be evaluated"
    return str(result.expectation_config.description), bool(result.success), observed
