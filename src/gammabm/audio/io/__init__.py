"""Recordings as streams of samples: decoding, writing, and lists of inputs."""
