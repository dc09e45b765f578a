"""What is assumed of the true x behind its errors, and how it is integrated out."""
