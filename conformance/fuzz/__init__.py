"""`conformance fuzz`: random graphs, and the smallest form of each new fault that they show."""
