"""Every float32 input of a unary op, a binade at a time. docs/sweep.md describes it."""
