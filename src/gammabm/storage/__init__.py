"""Model, checkpoint and code files. All are safetensors, so loading one never runs code."""
