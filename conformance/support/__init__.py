"""What any program needs: the cache, the toolchain, files, the console and entry points."""
