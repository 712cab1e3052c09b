"""The run folder's PLY."""

from splat_thermal.exports.ply import write_ply

__all__ = ["write_ply"]
