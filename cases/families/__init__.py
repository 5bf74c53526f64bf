"""Cases that are written out: sizes, whole programs, and patterns that tempt a rewrite."""
