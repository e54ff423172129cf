"""Reads weights off the runs' paths, by averaging, and scores those whose h_te is known."""

from typing import NamedTuple

from maml_cli.arrays import Floats, Ints
from maml_cli.compiling import inlined
from maml_cli.simulation.vectors import add, assign, clear

LAST = -1  # in place of the first step of an average


class Checkpoints(NamedTuple):
    """Weights to read, in the order of their steps: the mean of ω_s over first ≤ s < step, or ω_step itself.

    Each is left, as √λ (ω − θ*), in its `slot` of `kept`. A mean from step 0 comes from its run's `total`.
    A later one is summed in its slot, since a difference of totals would lose an error that has become tiny.
    """

    step: Ints
    run: Ints
    first: Ints
    slot: Ints
    late: Ints  # the checkpoints whose `first` is above 0
    kept: Floats
    total: Floats


class Risks(NamedTuple):
    """The risks ½ Σ (h_te/λ) (√λ (ω − θ*))² to record. Checkpoint c has the entries from begin[c] to begin[c + 1].

    An entry takes `versions` rows of `ratios`, from `row`, and fills as many columns, from `column`.
    """

    begin: Ints
    row: Ints
    versions: Ints
    column: Ints
    ratios: Floats


@inlined
def extend_late_means(checkpoints: Checkpoints, errors: Floats, step: int) -> None:
    for j in range(len(checkpoints.late)):
        c = checkpoints.late[j]
        if step == checkpoints.first[c]:
            clear(checkpoints.kept[checkpoints.slot[c]])
        if checkpoints.first[c] <= step < checkpoints.step[c]:
            add(checkpoints.kept[checkpoints.slot[c]], 1.0, errors[checkpoints.run[c]])


@inlined
def read(checkpoints: Checkpoints, c: int, errors: Floats) -> None:
    """Put the weights of a checkpoint that is due in its slot."""
    first, run, kept = checkpoints.first[c], checkpoints.run[c], checkpoints.kept[checkpoints.slot[c]]
    source, count = kept if first else checkpoints.total[run], checkpoints.step[c] - first
    if first == LAST:
        source, count = errors[run], 1
    assign(kept, 1.0 / count, source)


@inlined
def score(checkpoints: Checkpoints, risks: Risks, c: int, record: Floats) -> None:
    error = checkpoints.kept[checkpoints.slot[c]]
    for entry in range(risks.begin[c], risks.begin[c + 1]):
        for version in range(risks.versions[entry]):
            ratio, risk = risks.ratios[risks.row[entry] + version], 0.0
            for i in range(len(error)):
                risk += ratio[i] * error[i] * error[i]
            record[risks.column[entry] + version] = risk / 2


def score_solutions(checkpoints: Checkpoints, risks: Risks, errors: Floats, record: Floats) -> None:
    """A kernel: take a direct solver's errors as every checkpoint of their runs."""
    for c in range(len(checkpoints.step)):
        assign(checkpoints.kept[checkpoints.slot[c]], 1.0, errors[checkpoints.run[c]])
        score(checkpoints, risks, c, record)
