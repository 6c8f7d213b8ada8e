"""The genetic algorithm that tunes a given system.

`tuning` runs it: `start` and `repair` make the first system, `scope` says what may change, and
`genome` turns that into a vector of genes. `evolution` is the loop over `selection`, `crossover`
and `mutation`. Every child meets the `constraints` and keeps the start's `coverage`, and `fitness`
scores it. `refinement` is the local search, `equalities` keeps symmetry and partitions, and
`simulation` spends a budget of calls to a loss function. `settings` has the constants.
"""
