"""Each module here offers `entries()`: the data sets it adds to the catalogue."""
