"""A trained model as a building block of other JAX and PyTorch code."""
