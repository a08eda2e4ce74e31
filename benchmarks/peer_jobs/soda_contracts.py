"""Verifies every contract in contracts/ in one Soda session, and prints each table's rows and unborn rows."""

import json
from pathlib import Path

from soda_core.common.yaml import ContractYamlSource, DataSourceYamlSource
from soda_core.contracts.contract_verification import ContractVerificationSession

# The command line and `verify_contract_locally` take one contract at a time, and would connect again for each.
contracts = sorted(Path("contracts").iterdir())
session = ContractVerificationSession.execute(
    contract_yaml_sources=[ContractYamlSource.from_file_path(str(contract)) for contract in contracts],
    data_source_yaml_sources=[DataSourceYamlSource.from_file_path("data_source.yml")],
)
assert not session.has_errors, session.get_errors_str()
answers = {}
for contract, verified in zip(contracts, session.contract_verification_results, strict=True):
    measured = {result.check.type: result.threshold_value for result in verified.check_results}
    answers[contract.stem] = [measured["row_count"], measured["invalid"]]
print(json.dumps(answers))
