"""The table of φ for every candidate split, which the search reads.

The table is [slots, feature blocks, rows, kinds × block]:

- A kind is a choice of walk and aggregate.
- Features are handled a block at a time, which bounds the memory.
- A slot holds the values for one subset. The root's slot is for the set of all vertices. A row lies
  in one leaf, so the slots after it can hold the two subsets of each of that row's nearest
  ancestors, reused in turn as the tree deepens.
- In a task on vertices, any slots before the root's hold the kinds that need no subset.
"""
