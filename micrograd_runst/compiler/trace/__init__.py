"""The tracer: it turns one call of a Python function into a graph of scalar operations.

`tracing.py` tells the whole story, and is the place to start. It is right for three reasons.

1. The function never runs on the user's objects. `snapshot.py` records all that it can reach,
   and `sandbox.py` builds a copy of that. An exception or Ctrl-C has nothing to undo.
2. In the copy, a library offers only what `boundary.py` lists. Anything else stops the trace.
3. The numbers that may differ in another call are `Symbol`s. A Symbol writes down the arithmetic
   that is done to it. Where Python needs its actual number, the trace goes on with that of the
   call being traced, the *example*, and adds a *guard* that later calls have to pass.

Python lets a class overload `+`, but not `if`, `for` or `table[i]`. So `rewrite.py` turns those
into calls of the functions in `hooks.py`.
"""
