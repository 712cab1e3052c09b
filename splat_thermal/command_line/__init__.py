"""From a command's arguments to its checked settings. Nothing outside this package knows of Hydra."""
