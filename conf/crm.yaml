defaults:
  - crm_schema
  - confound: none
  - launcher: basic
  - _self_
