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

These words recur:

- A *place* is anywhere that Python keeps something: a variable, an attribute or an item
  (`places.py`). *State* is the places outside the function whose numbers change (`state.py`).
- A *region* is code that a plain call may not run exactly once: one side of an `if`, or the body of
  a loop. It notes each place that it writes to, so that the write can be undone (`recording.py`).
- A *stand-in* is a new object that takes the place of one of several, when the trace cannot know
  which (`choices.py`).
- *Hints* are what one trace has learned for the next (`hints.py`). To *give up* on a shortcut is
  to add a hint and start the trace again. To *refuse* is to stop, so that the call runs plainly.
  A trace also refuses once it has grown too large to be worth compiling (`effort.py`).
"""
