"""Random streams. Each task of each trial has its own, so any task can be drawn again at any time."""

import ctypes
from typing import NamedTuple

import numpy as np

from maml_cli.arrays import Floats
from maml_cli.compiling import LentGenerator, called, inlined, keep_apart

# What a stream is for.
TRAINING, PICKING, TESTING, BAYES = range(4)


class Streams(NamedTuple):
    """A view of the state of an SFC64 generator, and the words that the seed gives."""

    state: np.ndarray
    key: np.ndarray


def new_streams(seed: int) -> tuple[np.random.Generator, Streams]:
    """Return a generator and the means to move it to any stream. Keep the generator alive with them."""
    bits = np.random.SFC64(0)
    state = np.ctypeslib.as_array((ctypes.c_uint64 * 4).from_address(bits.ctypes.state_address))
    return LentGenerator(bits), Streams(state, np.random.SeedSequence(seed).generate_state(3, np.uint64))


@inlined
def _scramble(word: np.uint64) -> np.uint64:
    """A bijection in which every bit reaches every other, with SplitMix64's constants."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def seek(streams: Streams, trial: int, purpose: int, index: int) -> None:
    """Move the generator to the start of one stream. Distinct arguments give distinct states."""
    a = _scramble(streams.key[0] + np.uint64(trial))
    b = _scramble(streams.key[1] + a + np.uint64(purpose))
    c = _scramble(streams.key[2] + b + np.uint64(index))
    a = _scramble(a + c)
    streams.state[0], streams.state[1], streams.state[2] = a, _scramble(b + a), c
    streams.state[3] = 1


@called
def fill_normal(rng: np.random.Generator, out: Floats, count: int) -> None:
    keep_apart()
    for i in range(count):
        out[i] = rng.standard_normal()
