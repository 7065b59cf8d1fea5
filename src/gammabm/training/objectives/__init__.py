"""What training minimises. Each objective gives the gradient for one model on one batch."""
