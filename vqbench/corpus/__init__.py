"""From recordings to an experiment: listing, validation, deduplication, splitting and mixing."""
