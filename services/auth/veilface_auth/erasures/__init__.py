"""Taking templates out of service at once, and the receipts that follow their purge."""
