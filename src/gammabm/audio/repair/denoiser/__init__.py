"""The network that tells noise from clean sound, and its training."""
