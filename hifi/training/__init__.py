"""Samples, losses and recipes for training HiFi-Mamba."""
