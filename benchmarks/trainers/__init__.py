"""One training job, written once for each library.

Each `by_*` module has a `Trainer(job)`, whose `train()` runs the job's epochs from the weights
reached so far and returns the mean loss of each epoch. All start from the same weights and see
the samples in the same order. Shuffling is part of the time.
"""
