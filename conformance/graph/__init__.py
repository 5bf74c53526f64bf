"""The data that every floor shares: dtypes, graphs, cases and the adapter protocol."""
