"""The CRM paper's analyses. Run one with `python -m experiments.crm experiment=NAME out=OUT`."""
