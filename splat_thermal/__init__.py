"""Sharp scenes and frames from moving thermal cameras."""
