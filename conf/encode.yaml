defaults:
  - encode_schema
  - data: folder
  - encoder: default
  - launcher: basic
  - _self_
