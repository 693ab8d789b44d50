"""One party's run from start to finish: its files, its checkpoints, its audit log."""
