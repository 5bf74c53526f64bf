"""The kinds of op. Each holds the oracle, samples, shrinking and cost of all its ops."""
