"""What every command shares: choosing cases, opening backends, checking, and writing the results.

`session.Session` is the way in. Nothing is imported here, so that `--help` waits for no NumPy.
"""
