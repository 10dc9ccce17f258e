"""What linked engines' vendors are told: who has opted in, and who has left."""
