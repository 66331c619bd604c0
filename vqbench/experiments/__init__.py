"""Whole experiments: run the plans, then store and report the results."""
