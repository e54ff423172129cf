"""Monte Carlo trials of meta-learning. Nothing here imports the theory.

Cells that share their random numbers form a *batch* (batches.py). Those numbers are standard, and a *view*
gives them one spectrum, adaptation rate and noise level (views.py). A *run* is one path of the weights under one
view (training.py), a *checkpoint* reads weights off that path (checkpoints.py), and layout.py lists the
numbers that a trial records from them. simulator.py leads a batch through all this.

A learner (learners.py) is written over an adaptation (adaptations.py) and a task's data (tasks.py, data.py and
wishart.py). These are NamedTuples with methods, which numba compiles only in the combinations that are used.

No digit of a cell depends on the cells beside it. So whatever changes the arithmetic is chosen by a fixed
rule of the cell's own settings, on which a whole batch agrees, and each run does its own sums.
"""
