"""What edge does with a face, one story to a function. Each blocks, so it is run on a thread."""
