"""Self-contained HTML reports, and their figures as functions that draw on matplotlib axes."""
