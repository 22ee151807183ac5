"""What all readers share: limits, containers of arrays, pictures and archives."""
