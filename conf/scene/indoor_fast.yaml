# @package _global_
defaults:
  - override /sensor: adk

data:
  scene: indoor_fast
