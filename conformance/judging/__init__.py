"""Whether an answer is right, whether a wrong one is known, and what probably caused it."""
