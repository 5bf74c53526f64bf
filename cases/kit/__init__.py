"""The derivations: each makes cases of any op from its record. See docs/reference/cases.md."""
