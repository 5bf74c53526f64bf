"""`conformance.check`: holding one function to a reference. See docs/guide/check.md.

The **kernel** is the function under test, and the **reference** says what it should compute. A
**trial** is one choice of shapes, input classes and layouts. For each trial the reference is traced
into a graph, the kernel is called twice, and the oracle judges what it returned and wrote.
"""
