"""Cleartext mathematics: links, the optimiser, standard errors, metrics and saved models."""
