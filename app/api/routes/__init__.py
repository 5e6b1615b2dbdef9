"""The routes. Each parses a request, calls a handler or the store, and replies."""
