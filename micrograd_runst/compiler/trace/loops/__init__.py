"""Loops that stay loops, and so compile once whatever their length.

A loop is *unrolled* if each of its turns is traced, and *rolled* if its body is traced once and
becomes a `Loop` operation. `driver.py` chooses, `rolling.py` traces a body, and `derivatives.py`
makes the loop a node that can be differentiated. If a loop proves unfit to be rolled, the trace
starts again and unrolls it, so the choice never changes an answer.
"""
