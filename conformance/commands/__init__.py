"""The commands of the core, each registered as an entry point."""
