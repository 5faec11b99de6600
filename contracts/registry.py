"""Find a table's contract, and check rows against it."""

from dataclasses import replace
from importlib import import_module

import pyarrow as pa
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaErrors

from reviewdesk.contracts.columns import Contract, text
from reviewdesk.errors import UsageError


def contract_of(table: str, slices: list[str] | None = None) -> Contract:
    contract: Contract = import_module(f"reviewdesk.contracts.{table}").CONTRACT
    if table != "cases" or not slices:
        return contract
    for name in slices:
        if name.lower() in contract.columns:
            raise UsageError(
                f'reviewdesk.toml: the slice "{name}" is already a column of `cases`. Remove it from slices, '
                f'or give it another name and map that under [inputs.*]: columns = {{ my_{name} = "{name}" }}.'
            )
    extra = {name: text("A slice: the input column of this name.", nullable=True) for name in slices}
    return replace(contract, columns=contract.columns | extra)


def breaches(contract: Contract, rows: pa.Table) -> list[str]:
    """The ways in which `rows` violate the contract. Their times must be labelled UTC."""
    if missing := [name for name in contract.key if name not in rows.column_names]:
        return [f"{name}: the column is missing" for name in missing]  # on which pandera would raise
    # A third of pandera's time goes on names and types, so it checks those only to say how they differ.
    has_types = rows.schema == contract.arrow_schema
    depth = ValidationDepth.DATA_ONLY if has_types else ValidationDepth.SCHEMA_AND_DATA
    try:
        # A machine's PANDERA_ variables could otherwise turn the checks off, and they would seem to pass.
        with config_context(validation_enabled=True, validation_depth=depth):
            contract.schema.validate(rows, lazy=True)
    except SchemaErrors as errors:
        return [_describe(error) for error in errors.schema_errors]
    return []


def _describe(error: Exception) -> str:
    column = getattr(getattr(error, "schema", None), "name", None)
    cause = str(error).splitlines()[0].rstrip(":.")
    return f"{column}: {cause}" if column else cause
