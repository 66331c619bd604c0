"""Applying any method to a mixture, in a run and in `vqbench separate`."""
