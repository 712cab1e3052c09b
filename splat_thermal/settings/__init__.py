"""Every setting, in small typed groups. Times are in seconds. Nothing here imports anything heavy."""
