"""The speed benchmark of dNDF."""
