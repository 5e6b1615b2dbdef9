"""The service: all state and I/O around `core`."""

__version__ = "0.3.0"
