"""The work behind each request, as functions from a payload to a result.

They hold no state and know nothing of the server, so they run anywhere: on the event loop, in a
worker process, or on a cluster.
"""
