"""Tables with gaps, zeros and detection limits: what their cells mean, and how a model is fitted to them."""
