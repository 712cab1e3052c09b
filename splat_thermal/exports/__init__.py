"""A fitted scene in the forms that other tools read."""
