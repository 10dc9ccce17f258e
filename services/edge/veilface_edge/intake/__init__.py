"""From an HTTP request to a photo or an embedding, and the fields beside it. Nothing here touches the disk."""
