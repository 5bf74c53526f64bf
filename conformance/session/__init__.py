"""What every command shares: choosing cases, opening a backend, checking, writing results."""
