"""Recordings in, recordings out: files, frames, the audio model and its metrics."""
