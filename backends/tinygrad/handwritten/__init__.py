"""A hand-written kernel in the place of the one that tinygrad generated: `conformance kernel`."""
