"""What runs in a process of its own. Each module's `probe` takes and returns plain values."""
