"""Speed comparisons. Each model has a folder with three modules:

- `cases`: `CASES`, the names of the cases, and `data(case)`, the arrays that both sides get;
- `ours` and `reference`: `prepare(case, data)`, which returns the work to time.

`reference` runs in the authors' environment, from their checkout, and may import only their
code and its dependencies. The cases in `cases.OURS_ONLY` are timed for us alone.
"""
