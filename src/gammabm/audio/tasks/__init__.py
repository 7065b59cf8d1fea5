"""What an audio model does, one task to a module. Each takes a `Sound`."""
