"""Every float32 input of a unary op, a binade at a time. docs/guide/sweep.md describes it."""
