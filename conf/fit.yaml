defaults:
  - fit_schema
  - data: folder
  - encoder: default
  - align: auto
  - launcher: basic
  - _self_
