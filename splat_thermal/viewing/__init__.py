"""The viewer: a run in a browser, through viser."""
