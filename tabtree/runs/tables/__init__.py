"""`tabtree reproduce`: planning an experiment's runs, spreading them, and tabulating them."""
