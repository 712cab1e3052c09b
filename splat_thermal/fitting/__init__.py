"""The loop, its loss and optimiser, densification, and run folders."""
