"""Linked engines: vendors that match by themselves, and are told who has opted in and who has left."""
