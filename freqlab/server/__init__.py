"""What serves any tab: routes, scheduling, caches, uploads and the wire format."""
