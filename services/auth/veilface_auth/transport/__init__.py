"""REST routes and gRPC verbs. Each parses, declares its deed, and calls one workflow or query."""
