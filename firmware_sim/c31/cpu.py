"""The processor: it executes decoded instructions, and counts their cycles.

A register is an int64 whose low 32 bits are an integer or a mantissa, under a signed exponent.
docs/boards.md lists the timing rules.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from rtspk.kernels.jit import inner, kernel

DP, IR0, IR1, BK, SP, ST, IE, IF, IOF, RS, RE, RC = range(16, 28)  # after R0-R7 and AR0-AR7
Z, N, REPEAT, CACHE, ENABLE = 1 << 2, 1 << 3, 1 << 8, 1 << 11, 1 << 13  # bits of ST
SAMPLE, VECTOR = 1 << 5, 6  # the sampling interrupt's bit in IE and IF, and its vector's address
CHIP, CHIP_WORDS, CONVERTER = 0x809800, 2048, 0x80804C
BUS_CONTROL, BUS_AT_RESET = 0x808064, 0x10F8  # bits 5 to 7 count the wait states: seven at reset

UNKNOWN, COPY, ADDI, SUBI, MPYI, AND, OR, ASH, LSH, FIX = range(10)
FLOAT, ADDF, SUBF, MPYF, NEGF, LDE = range(10, 16)
IDLE, BRANCH, LOOP, CALL, RETURN, RESUME, RPTB, RPTS = range(16, 24)  # these steer the program
PLAIN, REVERSED, REGISTER, DIRECT, IMMEDIATE, NOTHING = range(24, 30)  # after the indexed modes
STOPPED, BAD_INSTRUCTION, BAD_ADDRESS, BAD_SLOT, TOO_LONG = range(5)  # why `run` returned


def _record(names: str) -> np.dtype:
    return np.dtype([(name, "i8") for name in names.split()])


# An instruction has one or two parts, each with two sources and a target. `when` has a bit for
# each state of N and Z in which it acts. `uses`, `reads` and `writes` have a bit for each group
# of registers (AR, IR and BK; DP; SP) that it addresses with, or has as a source or a target.
INSTRUCTION = _record("first second parts when flags delayed uses reads writes")
OPERAND = _record("mode register value real address moved data")  # the last three are scratch
STATE = _record(
    "pc cycles stores older fault "  # the last one's stores, the older cache segment, a bad address
    "slots target single "  # of a delayed branch; 1 at the start of RPTS, and then 2
    "period due taken lost "  # the sampling clock, and its samples
    "handling handled served"  # whether in an interrupt, the cycles of all of them, their number
)
KEEP, SET, CLEAR = range(3)  # what an instruction does to N and Z

_LOW, _ZERO = 0xFFFFFFFF, -128 << 32
leading_zeros: Any = numbers.leading_zeros


@inner
def _mantissa(x: int) -> int:
    """A float's signed mantissa, with 31 bits after the point."""
    if x >> 32 == -128:
        return 0
    return (x & 0x7FFFFFFF) + (-(1 << 32) if x & (1 << 31) else 1 << 31)


@inner
def _pack(mantissa: int, exponent: int) -> int:
    """Normalise and truncate. Overflow saturates, and underflow is zero."""
    shift = 32 - leading_zeros(mantissa if mantissa >= 0 else ~mantissa)
    if mantissa == 0 or exponent + shift < -127:
        return _ZERO
    if exponent + shift > 127:
        return 127 << 32 | (0x7FFFFFFF if mantissa > 0 else 1 << 31)
    mantissa = mantissa >> shift if shift >= 0 else mantissa << -shift
    return (exponent + shift) << 32 | ((mantissa ^ 1 << 31) & _LOW)


@inner
def _compute(op: int, x: int, y: int) -> int:
    if op == MPYF:  # the multiplier takes 24 bits of each
        return _pack((_mantissa(x) >> 8) * (_mantissa(y) >> 8), (x >> 32) + (y >> 32) - 15)
    if op in (ADDF, SUBF):
        exponent = max(x >> 32, y >> 32)
        a = _mantissa(x) >> exponent - (x >> 32) if exponent - (x >> 32) < 32 else 0
        b = _mantissa(y) >> exponent - (y >> 32) if exponent - (y >> 32) < 32 else 0
        return _pack(b + a if op == ADDF else b - a, exponent)
    if op == NEGF:
        return _pack(-_mantissa(x), x >> 32)
    if op == FLOAT:
        return _pack(x, 31)
    if op == FIX:
        if x >> 32 > 30:
            return 0x7FFFFFFF if _mantissa(x) > 0 else 1 << 31
        return _mantissa(x) >> min(31 - (x >> 32), 63)
    if op == LDE:
        return _ZERO if x >> 32 == -128 else x & ~_LOW | y & _LOW
    if op in (ADDI, SUBI):
        return y + x if op == ADDI else y - x
    if op == MPYI:
        return (x << 40 >> 40) * (y << 40 >> 40)
    if op in (AND, OR):
        return x & y if op == AND else x | y
    if op in (ASH, LSH):
        count, value = x << 57 >> 57, y if op == ASH else y & _LOW
        return value << min(count, 32) if count >= 0 else value >> min(-count, 32)
    return x


@inner
def _locate(o: Any, r: Any) -> None:
    """Set an indirect operand's address, and the value that its register moves to."""
    o.address = o.moved = base = r[o.register]
    if o.mode == REVERSED:  # add IR0, with the carry going down
        carry = 0
        for bit in range(23, -1, -1):
            total = (base >> bit & 1) + (r[IR0] >> bit & 1) + carry
            o.moved, carry = o.moved & ~(1 << bit) | (total & 1) << bit, total >> 1
    elif o.mode != PLAIN:
        step = o.value if o.mode < 8 else r[IR0] if o.mode < 16 else r[IR1]
        step, kind = -step if o.mode & 1 else step, o.mode >> 1 & 3
        if kind < 2:
            o.address = base + step
        if kind == 3:  # the ring starts at a multiple of the first power of two above BK
            index = base & (1 << 64 - leading_zeros(r[BK])) - 1
            o.moved = base - index + (index + step) % max(r[BK], 1)
        elif kind:
            o.moved = base + step
    o.address &= 0xFFFFFF


@inner
def _cached(s: Any, cache: Any) -> bool:
    """Fetch through two segments of 32 words: cache[segment] is its tag and its present bits."""
    segment = 0 if cache[0, 0] == s.pc >> 5 else 1 if cache[1, 0] == s.pc >> 5 else s.older
    if cache[segment, 0] != s.pc >> 5:
        cache[segment, 0], cache[segment, 1] = s.pc >> 5, 0
    hit = cache[segment, 1] >> (s.pc & 31) & 1
    cache[segment, 1] |= 1 << (s.pc & 31)
    s.older = 1 - segment
    return hit == 1


@inner
def _execute(s: Any, i: Any, operands: Any, r: Any, memory: Any, bus: int) -> bool:
    """Read every source, then write every target. `bus` is 1 if the fetch used the bus."""
    loads = stores = 0
    waits = memory[len(memory) - 1] >> 5 & 7
    bus *= 1 + waits
    for k in range(3 * i.parts):
        o = operands[s.pc, k]
        if o.mode == REGISTER:
            o.data = r[o.register] if o.real else np.int32(r[o.register])
        elif o.mode == IMMEDIATE:
            o.data = o.value
        elif o.mode != NOTHING:
            if o.mode == DIRECT:
                o.address = (r[DP] & 0xFF) << 16 | o.value
            else:
                _locate(o, r)
            s.fault, target = o.address, k == 2 or k == 5
            if CHIP <= o.address < CHIP + CHIP_WORDS:  # `memory` is as `Machine` lays it out
                o.address += 1 - CHIP
            elif o.address < len(memory) - 2 - CHIP_WORDS:
                o.address += 1 + CHIP_WORDS
                bus += waits + (2 if target else 1)
            elif o.address == CONVERTER and not target:
                o.address = 0
            elif o.address == BUS_CONTROL:
                o.address = len(memory) - 1
            else:
                return False
            o.data = np.int64(memory[o.address]) << (8 if o.real else 0)
            loads, stores = loads + (not target), stores + target
    acts = i.when >> (r[ST] >> 2 & 3) & 1
    for k in range(3 * i.parts):
        o = operands[s.pc, k]
        if o.mode < REGISTER and o.mode & 7 > 1 or o.mode == REVERSED:
            r[o.register] = o.moved
    for part in range(i.parts if acts and i.first < IDLE else 0):
        x, y, o = (
            operands[s.pc, 3 * part],
            operands[s.pc, 3 * part + 1],
            operands[s.pc, 3 * part + 2],
        )
        result = _compute(i.second if part else i.first, x.data, y.data)
        if o.mode == REGISTER:
            r[o.register] = result if o.real else r[o.register] & ~_LOW | result & _LOW
        elif o.mode != NOTHING:
            memory[o.address] = result >> 8 if o.real else result
        if part == 0 and i.flags != KEEP:
            value = _mantissa(result) if o.real else np.int32(result)
            r[ST] &= ~(N | Z)
            r[ST] |= 0 if i.flags == CLEAR or value > 0 else N if value else Z
    s.cycles += max(1, bus) + (s.stores + loads > 2)  # there are two data accesses in a cycle
    s.stores = stores
    return True


@inner
def _stack(r: Any, memory: Any) -> int:
    """The place in `memory` of the top of the stack, which must be on the chip."""
    return r[SP] + 1 - CHIP if CHIP <= r[SP] < CHIP + CHIP_WORDS else -1


@kernel
def run(
    state: np.ndarray,
    instructions: np.ndarray,
    operands: np.ndarray,
    r: np.ndarray,
    memory: np.ndarray,
    pipeline: np.ndarray,
    samples: np.ndarray,
    stop: int,
    limit: int,
) -> int:
    """Execute up to the address `stop`, or until cycle `limit`.

    A sample arrives every `period` thousandths of a cycle. pipeline[:2] is the cache, and
    pipeline[2:, 0] the cycle from which each group of registers may address.
    """
    s = state[0]
    while s.cycles < limit:
        began = s.cycles
        while s.period and s.due <= 1000 * s.cycles:
            memory[0] = samples[s.taken] if s.taken < len(samples) else 0
            s.lost += (r[IF] & SAMPLE) != 0 and s.taken < len(samples)
            r[IF] |= SAMPLE
            s.taken, s.due = s.taken + 1, s.due + s.period
        if r[IF] & r[IE] & SAMPLE and r[ST] & ENABLE and not s.single and not s.slots:
            r[IF], r[ST], r[SP] = r[IF] & ~SAMPLE, r[ST] & ~ENABLE, r[SP] + 1
            if _stack(r, memory) < 0:
                s.fault = r[SP]
                return BAD_ADDRESS
            memory[_stack(r, memory)], s.pc = s.pc, memory[1 + CHIP_WORDS + VECTOR]
            s.cycles, s.handling, s.served = s.cycles + 5, 1, s.served + 1
        if not 0 <= s.pc < len(instructions) or instructions[s.pc].first == UNKNOWN:
            return BAD_INSTRUCTION
        i = instructions[s.pc]
        last = r[ST] & REPEAT and s.pc == r[RE] & _LOW
        if i.first >= IDLE and (s.slots or last):
            return BAD_SLOT
        for group in range(3):
            if i.uses >> group & 1:
                s.cycles = max(s.cycles, pipeline[2 + group, 0])
        fetched = s.single > 1 or (r[ST] & CACHE and _cached(s, pipeline))
        if not _execute(s, i, operands, r, memory, 0 if fetched else 1):
            return BAD_ADDRESS
        for group in range(3 if i.reads | i.writes else 0):
            if (i.reads | i.writes) >> group & 1:
                pipeline[2 + group, 0] = s.cycles + 1 + (i.writes >> group & 1)
        after, handling = s.pc + 1, s.handling
        if i.first >= IDLE:
            after = _steer(s, i, operands[s.pc, 0].data, operands[s.pc, 1].register, r, memory)
            if after < 0:
                s.fault = r[SP]
                return BAD_ADDRESS
        elif s.slots:
            s.slots -= 1
            after = after if s.slots or s.target < 0 else s.target
        elif last:
            r[RC] = np.int32(r[RC]) - 1
            if r[RC] >= 0:
                after, s.single = r[RS], 2 if s.single else 0
            else:
                r[ST], s.single = r[ST] & ~REPEAT, 0
        s.pc, s.handled = after, s.handled + handling * (s.cycles - began)
        if s.pc == stop and not handling:
            return STOPPED
    return TOO_LONG


@inner
def _steer(s: Any, i: Any, target: int, counter: int, r: Any, memory: Any) -> int:
    """Execute a branch or the like. Returns the next address, or -1 if the stack is astray."""
    taken = i.when >> (r[ST] >> 2 & 3) & 1
    if i.first == IDLE:
        r[ST] |= ENABLE
        s.cycles = s.cycles if r[IF] & SAMPLE else max(s.cycles, -(-s.due // 1000))
        return s.pc + 1
    if i.first == LOOP:
        r[counter] = np.int32(r[counter]) - 1
        taken &= r[counter] >= 0
    if i.delayed:
        s.slots, s.target = 3, target if taken else -1
        return s.pc + 1
    s.cycles += 3
    if i.first in (RPTB, RPTS):
        r[ST], r[RS], r[RE] = r[ST] | REPEAT, s.pc + 1, target
        if i.first == RPTS:
            r[RE], r[RC], s.single = s.pc + 1, target, 1
        return s.pc + 1
    if not taken:
        return s.pc + 1
    if i.first in (BRANCH, LOOP):
        return target & 0xFFFFFF
    r[SP] += i.first == CALL
    if _stack(r, memory) < 0:
        return -1
    if i.first == CALL:
        memory[_stack(r, memory)] = s.pc + 1
        return target & 0xFFFFFF
    target = memory[_stack(r, memory)]
    r[SP] -= 1
    if i.first == RESUME:
        r[ST], s.handling = r[ST] | ENABLE, 0
    return target & 0xFFFFFF
