defaults:
  - apply_schema
  - data: folder
  - launcher: basic
  - _self_
