"""The baselines that learn nothing. Each takes a `Measurement` to complex images, (batch, H, W)."""
