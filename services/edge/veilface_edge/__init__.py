"""Edge: the one public URL. It turns a photo into a ciphertext, and keeps nothing.

A request comes in at `routes`, and a frame at `cameras`. Both hand it to one of the `workflows`, which reads the face
with `vectors` and asks auth with `call`. A route that edge has no part in goes to auth by `forwarding`.
"""
