"""From a plan to its records: training, separation and scoring, in worker processes."""
