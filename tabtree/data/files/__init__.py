"""From a user's files to examples: bytes, then cells, then typed columns, each step once.

`text_file` decodes the bytes, `delimited` and `workbook` cut them into a grid, and `header` finds
the table in it. `table_file` gives the cells of any format, which `tabtree.data.columns` types.
What truly has two readings is refused, with its line and the flag that settles it.
"""
