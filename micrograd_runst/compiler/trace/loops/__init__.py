"""Trace a Python loop so that it stays a loop, and compiles once whatever its length.

    xs = []
    for _ in range(n):
        x = x + h * f(x)
        xs.append(x)

One pass through a loop's body is a *turn*. A loop is *unrolled* if each of its turns is traced, so
that the graph grows with `n`. It is *rolled* if its body is traced once and becomes a single `Loop`
operation, which the compiled code repeats. The files in this folder use these terms:

- A *carried* number passes from one turn to the next, as `x` does.
- An *invariant* is the same in every turn, as `h` is. It is computed once, outside the loop.
- A *placeholder* is the node that stands for a carried number at the start of any turn.
- A *tape* is a table with one row for each turn. A row holds what the turn appended to lists, and
  the carried numbers that the backward pass will need.
- A *lazy* sequence is one whose length or items only the compiled code will know, such as
  `range(n)`, `xs` after the loop, or an argument whose length changes from call to call.
- To *give up* is to note that a loop cannot be rolled, and to start the trace again. The next trace
  unrolls that loop, so the choice between rolling and unrolling never changes an answer.

Other terms belong to the tracer as a whole. The *plain call* is the user's function run without the
compiler. recording.py defines the *example*, a *guard* and a *region*; places.py a *place*; and
choices.py a *stand-in*. A *nest* is a list, tuple, dict or array of numbers, nested freely.

The files are best read in this order:

    driver.py           runs a `for` or a `while`, and decides whether to roll it
    rolling.py          traces the body once, and finds out what is carried
    carried.py          gives each carried number a type that suits every turn
    extraction.py       moves the body's nodes into a graph of their own
    derivatives.py      differentiates a rolled loop, forward and backward
    tapes.py            reads the rows of a tape, and differentiates that
    sequences.py        lazy sequences, and the built-in functions that keep them lazy
    stacking.py         writes a lazy sequence to a tape, so that it can be returned
    comprehensions.py   turns list comprehensions and sums into loops
    padding.py          unrolls a short loop of varying length so that one program serves it
"""
