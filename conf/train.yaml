defaults:
  - schema
  - sensor: null
  - method: thermal
  - _self_
  - command
