"""The generator of graphs and inputs, which the catalogue, the fuzzer and `check` share.

A case is an op in a circumstance. A **factor** is one part of the circumstance, such as the dtype
or an option of the op, and a **row** gives every factor a value. Two factors need explaining:

- The **role** of an operand is where it comes from: an input, a view, a constant, or another op.
- The **reader** of a result is the class of op that takes it as an operand.

For example, the row {dtype: float32, padding: uneven, a: padding, reader: addition} of `avg_pool`
is the graph `add(avg_pool(pad(a), padding=...), b)`.

`covering` picks few rows in which the factors' values all meet, and `roles` makes a row into
nodes. `builder` makes nodes into cases, with the input classes of `values`. `growth` is a builder
that also knows each node's values, so that a long chain stays inside its ops' domains.
"""
