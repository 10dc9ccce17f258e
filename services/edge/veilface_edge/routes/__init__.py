"""The routes that edge answers itself. Each is authorised before its body is read."""
