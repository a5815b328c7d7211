"""Fold a big graph back into the program that made it.

A node does not know which line of code made it. But one line does the same thing to the same kinds
of operands each time that it runs, so nodes that are alike in that way came from one line:

    units      a sum and its products count as one operation, however they were written
    bundles    all the units that are alike: one layer's sums, for every neuron and every sample
    loops      a stretch of bundles that repeats, each time on the last one's results
    stages     a bundle worth a name, and those that lead only to it
    samples    whether the uses of a layer are a batch
    outline    the stages and loops as nested `fold`s, and where the leaves go
    chains     a short cut to the outline, for a loop of very many steps
    unfolding  which of those a still picture opens
"""
