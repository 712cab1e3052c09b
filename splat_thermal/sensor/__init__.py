"""Row times, kernels and the fixed pattern: from a field to a predicted frame. `model.Sensor` is the way in."""
