# @package _global_
defaults:
  - override /sensor: adk

data:
  scene: outdoor_fast
