"""Points from pycolmap, and the seeds that a fit starts from."""
