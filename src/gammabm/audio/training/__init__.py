"""Training on recordings: the corpus of frames, and a run on it."""
