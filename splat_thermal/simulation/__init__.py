"""Simulated captures from a ray tracer that shares no rendering, lens or trajectory code with the rest of the package.

The world has z up and is in metres. A camera has x right, y down and z forward, and the centre of its first pixel is
(0, 0). A pose is a 4x4 matrix named `a_from_b`.
"""
