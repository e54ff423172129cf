"""One description of a figure, and the pictures drawn from it."""
