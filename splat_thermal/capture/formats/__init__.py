"""One module for each kind of file that holds frames. Each gives a `Source`, in the numbers that the file holds."""
