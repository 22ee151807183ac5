"""Samples, losses and recipes for training M3SR."""
