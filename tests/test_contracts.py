import pyarrow as pa
import pytest
from pandera.config import config_context

from reviewdesk.contracts.columns import Contract, share
from reviewdesk.contracts.registry import breaches


@pytest.mark.parametrize("setting", [{"validation_enabled": False}, {"validation_depth": "SCHEMA_ONLY"}])
def test_panderas_own_settings_cannot_turn_a_contract_off(setting):
    contract = Contract("Shares.", ["coverage"], {"coverage": share("From 0 to 1.")})
    with config_context(**setting):  # as PANDERA_VALIDATION_ENABLED and PANDERA_VALIDATION_DEPTH do
        assert breaches(contract, pa.table({"coverage": [0.5]})) == []
        (breach,) = breaches(contract, pa.table({"coverage": [50.0]}))
    assert breach.startswith("coverage: ")
