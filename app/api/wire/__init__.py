"""Below the routes: connections and their bounds, and the express lane for small predictions."""
