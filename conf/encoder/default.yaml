# The defaults are those of encoder.Settings, and encoder=paper is encoder.PAPER.
