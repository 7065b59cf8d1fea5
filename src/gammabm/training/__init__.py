"""The one loop that trains any pytree, with its plans, objectives and callbacks."""
