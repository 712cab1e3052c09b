"""Files in, one `Capture` out. `loading.open_capture` is the way in."""
