"""M3SR: its blocks, the published network, and ours."""
