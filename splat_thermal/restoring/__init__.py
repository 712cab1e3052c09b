"""From a fitted model to restored frames in files. `shots` says when and from where, and `pictures` makes each."""
