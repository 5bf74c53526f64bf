"""A run, on pytest.

Wherever cases run (pytest's process, or each xdist worker), a `Session` holds the backends and
`items` makes a pytest item of each (case, backend) pair. What they find travels in the test
reports to one `Recorder`, which writes the results. `conformance.plugin` puts these together, and
`standalone` adds what only `conformance run` needs.
"""
