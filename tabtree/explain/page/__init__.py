"""The work of `tabtree explain`: one HTML file with its figures inside, and no scripts."""
