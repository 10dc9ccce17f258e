"""What spans domains. Each is called for a principal whom transport has authorised."""
