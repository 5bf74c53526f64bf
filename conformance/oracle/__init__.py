"""The oracle: the right answer in higher precision, and how far off an answer may be.

It shares no code with any backend. docs/reference/accuracy.md states the rules that it applies.

Terms:

- A *profile* says how much a backend is held to, and so gives each op its *bound*.
- An `Expected` holds the true value of each element of a node, and the *interval* of acceptable
  ones. `propagate.py` carries it from the inputs through each op's rule.
- A *trial* computes the graph as an inexact but conforming backend might. Trials cut down the
  intervals of deep graphs (`statistical.py`), and give the *joint limits* on the RMS error and
  the bias of a whole result (`joint.py`).
- A *decoy* is a plainly wrong answer, such as zeros (`decoys.py`). If one would pass, the
  result is *unjudged*.
- A `Verdict` has a `Finding` for each thing that is wrong. Deviations are applied to those later.

For example, take the float32 graph sum(exp(x)), with x = [0, 1]:

1. exp gives 1 and 2.7182818, each within 3 ULP: 1.8e-7 and 7.2e-7.
2. The sum adds those errors to its own roundings, for 3.7182818 within 1.5e-6.
3. A backend returns 3.718282. It is inside the interval, and so close that no trial is needed.
4. Zeros, 3.83 and 3.61 are all outside the interval, so the verdict is a pass.
"""

from .judge import Oracle
from .propagate import Adjust, Usual

__all__ = ["Adjust", "Oracle", "Usual"]
