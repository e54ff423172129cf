"""NumPy's SFC64 generator in kernels, with the same numbers as NumPy gives, bit for bit.

numba calls NumPy through a pointer for every number and, without AVX-512, branches on each normal's sign, which
triples the cost. So long fills step the state themselves, and leave the 1.5% of normals that take more to numba.
"""

import ctypes
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import NativeValue, intrinsic, overload, register_model, typeof_impl, unbox
from numba.np.random._constants import ki_double, wi_double
from numba.np.random.generator_core import NumPyRandomGeneratorTypeModel

from maml_cli.arrays import Floats
from maml_cli.compiling import called, inlined, keep_apart

Word = np.uint64
State = tuple[Word, Word, Word, Word]

_SIGNED_WIDTHS = np.concatenate([wi_double, -wi_double])  # of the ziggurat's layers


class LentGenerator(np.random.Generator):
    """A generator on SFC64 for kernels, which would never give back the reference that numba takes to a plain one."""


class _LentType(numba.types.NumPyRandomGeneratorType):
    pass


_LENT, _BITS = _LentType("LentGenerator"), numba.typeof(np.random.SFC64(0))
register_model(_LentType)(NumPyRandomGeneratorTypeModel)
typeof_impl.register(LentGenerator)(lambda *_: _LENT)


@unbox(_LentType)
def _borrow(kind: Any, generator: Any, caller: Any) -> Any:
    native = cgutils.create_struct_proxy(kind)(caller.context, caller.builder)
    bits = caller.pyapi.object_getattr_string(generator, "bit_generator")
    unboxed = caller.unbox(_BITS, bits)
    caller.pyapi.decref(bits)
    native.bit_generator = unboxed.value
    return NativeValue(native._getvalue(), is_error=unboxed.is_error)


def words_of(rng: LentGenerator) -> np.ndarray:
    """Return a view of the generator's state."""
    return np.ctypeslib.as_array((ctypes.c_uint64 * 4).from_address(rng.bit_generator.ctypes.state_address))


@intrinsic
def _words_of(_typing: Any, _rng: Any) -> Any:
    def point(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = context.make_helper(builder, _LENT, arguments[0]).bit_generator
        address = context.make_helper(builder, _BITS, bits).state_address
        return builder.inttoptr(address, context.get_value_type(signature.return_type))

    return numba.types.CPointer(numba.uint64)(_LENT), point


overload(words_of, inline="always")(lambda rng: lambda rng: _words_of(rng))


@inlined
def _get_state(rng: LentGenerator) -> State:
    words = words_of(rng)
    return words[0], words[1], words[2], words[3]


@inlined
def set_state(rng: LentGenerator, state: State) -> None:
    words = words_of(rng)
    words[0], words[1], words[2], words[3] = state


@inlined
def _step(state: State) -> tuple[Word, State]:
    """Return SFC64's next 64 bits, and its state after them."""
    a, b, c, counter = state
    bits, rotated = a + b + counter, c << Word(24) | c >> Word(40)
    return bits, (b ^ b >> Word(11), c + (c << Word(3)), rotated + bits, counter + Word(1))


@called
def fill_uniform(rng: LentGenerator, out: Floats) -> None:
    """As rng.random(out=out)."""
    keep_apart()
    state = _get_state(rng)
    for i in range(len(out)):
        bits, state = _step(state)
        out[i] = np.int64(bits >> Word(11)) * 2.0**-53
    set_state(rng, state)


@called
def fill_normal(rng: LentGenerator, out: Floats, count: int) -> None:
    """As rng.standard_normal(out=out[:count])."""
    keep_apart()
    done = _fill_easy_normals(rng, out[:count])
    while done < count:
        out[done] = rng.standard_normal()
        done += 1 + _fill_easy_normals(rng, out[done + 1 : count])


@inlined
def _fill_easy_normals(rng: LentGenerator, out: Floats) -> int:
    """Fill up to the first normal that is not well inside its layer of the ziggurat, and return their count.

    From the lowest up, 8 bits pick the layer, 1 the sign and 52 the size.
    """
    state = _get_state(rng)
    for i in range(len(out)):
        bits, after = _step(state)
        size = bits >> Word(9) & Word(2**52 - 1)
        if size >= ki_double[bits & Word(255)]:
            set_state(rng, state)
            return i
        out[i], state = np.int64(size) * _SIGNED_WIDTHS[bits & Word(511)], after
    set_state(rng, state)
    return len(out)
