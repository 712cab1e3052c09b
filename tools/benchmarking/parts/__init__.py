"""Each part yields the rows of one table, and its docstring is that table's title."""
