"""Rotations, poses, trajectories and lenses. Cameras look along +z, with x to the right and y down."""
