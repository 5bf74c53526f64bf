"""The bundled backends, each registered as an entry point."""
