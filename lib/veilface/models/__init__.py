"""Face models: what a model folder holds, where to find one, and how to make one."""
