"""The kinds of op. Each supplies the oracle of its ops, and defaults for their other rules."""
