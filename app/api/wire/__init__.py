"""Below ASGI: connections and their bounds, and the express lane for small predictions."""
