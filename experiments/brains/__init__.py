"""The analyses of the alignment paper (arXiv 2605.20496), on any cohort."""
