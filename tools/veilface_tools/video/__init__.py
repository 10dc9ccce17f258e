"""Recordings with their faces sealed. The video is read and written here; edge finds the faces and seals them."""
