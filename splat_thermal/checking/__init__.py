"""What a recording holds, and what is wrong with it, before anything is fitted."""
