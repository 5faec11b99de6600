"""Run a table's suite."""

import os
from collections.abc import Iterator
from importlib import import_module

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from reviewdesk.database import Database, one


class Runner:
    def __init__(self) -> None:
        config = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            analytics_enabled=False,
            progress_bars=ProgressBarsConfig(globally=False),
        )
        context = gx.get_context(project_config=config, mode="ephemeral")
        asset = context.data_sources.add_pandas("warehouse").add_dataframe_asset("rows")
        self._frames = asset.add_batch_definition_whole_dataframe("changed")

    def check(self, db: Database, table: str, changed: str) -> Iterator[tuple[str, bool, str | None]]:
        """Each expectation's promise, whether it held, and what was found. `changed` names the rows to check."""
        module = import_module(f"reviewdesk.expectations.{table}")
        frame = db.execute(f"with changed as (from {changed}) from ({module.ROWS})").df()
        suite = gx.ExpectationSuite(table, module.suite(lambda query: int(one(db, query) or 0)))
        for result in self._frames.get_batch({"dataframe": frame}).validate(suite).results:
            assert result.expectation_config
            yield str(result.expectation_config.description), bool(result.success), _observed(result)


def _observed(result: ExpectationValidationResult) -> str | None:
    found = result.result
    if "observed_value" in found:
        asked = result.expectation_config.kwargs if result.expectation_config else {}
        expected = "" if result.success else f", not {asked.get('value', asked.get('min_value'))}"
        return f"{found['observed_value']:.0f}{expected}"
    if found.get("unexpected_count"):
        return f"{found['unexpected_count']} of {found['element_count']} rows break it"
    return None if result.success else "it could not be worked out"
