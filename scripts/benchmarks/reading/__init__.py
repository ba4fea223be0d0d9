"""The benchmark of reading a CSV file for `tabtree fit`, beside `pandas.read_csv`."""
