"""What happens on each call of compiled code.

`dispatch.py` looks for a program that suits the call. `staleness.py` checks that nothing outside
the function has changed. `variant.py` then copies the numbers in, runs the program and builds the
result. If no program suits, `budget.py` says whether to compile one or to run the call plainly.
"""
