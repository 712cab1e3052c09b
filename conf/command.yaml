# @package _global_
# What every command shares. Hydra keeps no folders or logs of its own: a job writes to `out` and nowhere else.
defaults:
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

hydra:
  output_subdir: null
  run: {dir: .}
  sweep: {subdir: .}
