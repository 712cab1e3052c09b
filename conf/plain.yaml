defaults:
  - schema
  - _self_
  - command
