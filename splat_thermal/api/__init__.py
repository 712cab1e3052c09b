"""The Python API, whose names `splat_thermal` itself gives out. It speaks in the user's world frame and clock."""
