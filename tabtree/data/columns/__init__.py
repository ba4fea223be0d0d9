"""From cells to typed columns, for files and frames alike.

`type_inference` decides what each column is, `numbers` and `dates` parse its text in every form
that it may have, and `reader` chooses among those. What was decided is kept in a `Column`.
"""
