"""Gaussians and pinhole cameras in; value, inverse depth and alpha out. `backends.rasterise` is the way in."""
