"""The speed benchmark of SBN."""
