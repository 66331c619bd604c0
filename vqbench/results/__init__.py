"""Stored scores and their manifest, and the statistics that are computed from them."""
