"""The speed benchmark of LCN."""
