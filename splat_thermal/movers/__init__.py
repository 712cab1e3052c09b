"""What moves through the static scene: found as blobs, linked into tracks, and kept as patches for restored frames.

Places are (x, y) in the sensor's own pixels, and values are in the fit's units.
"""
