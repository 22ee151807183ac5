"""HiFi-Mamba: its blocks, the published network, and ours."""
