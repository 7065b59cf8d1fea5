"""How computations run: compilation, threads, random numbers, devices and named pytrees."""
