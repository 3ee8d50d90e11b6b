"""How well the default aligner works, and whether its verdict can be believed."""
