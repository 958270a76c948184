"""A program as a library in C99."""

import re
import tempfile
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from string import Template

import numpy as np

import rtspk
from firmware_sim import block
from firmware_sim.program import DELAY, FAR, LOOP, PHASES, Call, Number, Place, Program
from rtspk.errors import InputError

MARKER = "Written by `rtspk export`, which will overwrite any change."
STARTERS = (  # they do not depend on the model, and once written they are the user's to edit
    "README.md", "example.c", "CMakeLists.txt", "library.json", "library.properties",
    "examples/Listen/Listen.ino",
)  # fmt: skip
_COMPACT = ("network", "scoring", "profile", "matcher", "household")  # its own parts of rtspk.c
_PRIVATE = ("rtspk_model.h", "voices.bin")  # they describe people's voices


def sources(program: Program) -> dict[str, str]:
    """The text of the library's own files."""
    enrols = program.method == "compact"
    names = "maths", "block", "spectrum", "tracker", *(_COMPACT if enrols else ["neighbours"])
    kernels = "\n".join(_read(f"{name}.c") for name in names)
    stateful = set(re.findall(r"KERNEL (\w+)\((?:const )?rtspk_state", kernels))
    phases = [program.calls(phase)[1:] for phase in range(LOOP.stop)]  # `take` precedes the switch
    cases = [
        f"    case {phase}:\n"
        + "".join(f"        {_call(program, call, call.kernel in stateful)};\n" for call in calls)
        + "        break;"
        for phase, calls in enumerate(phases)
    ]
    arrays = [f"{_type(x)} {name}[{_size(program, name)}];" for name, x in program.buffers.items()]
    scalars = [f"{_type(x)} {name};" for name, x in program.variables.items()]
    first = {
        f"{n}[{i}]": x[i].item() for n, x in program.buffers.items() for i in np.flatnonzero(x)
    }
    first |= {name: value for name, value in program.variables.items() if value}
    parts = program.constants | program.household | {
        "marker": MARKER, "method": program.method, "rate": program.rate, "kernels": kernels,
        "enrols": int(enrols), "head_bytes": block.HEAD.itemsize,
        "fields": _indent(arrays + scalars), "schedule": "\n".join(cases),
        "delay": DELAY, "phases": PHASES, "loop_first": LOOP[0], "loop_last": LOOP[-1],
        "first_values": _indent(f"s->{name} = {_number(value)};" for name, value in first.items()),
    }  # fmt: skip
    files = {name: Template(_read(name)).substitute(parts) for name in ("rtspk.h", "rtspk.c")}
    return files | {"rtspk_model.h": _model(program)}


def write(program: Program, folder: Path) -> list[Path]:
    """Returns the files written. It replaces no starter, and nothing that it did not write."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder to export to")
    files = {name: text.encode() for name, text in sources(program).items()}
    files["voices.bin"] = program.block
    ours = f"/* {MARKER}".encode(), block.MAGIC
    for path in (folder / name for name in files):
        if path.exists() and not path.read_bytes().startswith(ours):
            raise InputError(f"{path} is not from `rtspk export`; move it, or name another folder")
    for name in STARTERS:
        if not (folder / name).exists():
            files[name] = _read(f"starters/{name}").replace("$version", rtspk.__version__).encode()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as work:  # so no file is ever half written
            draft = Path(work, "draft")
            draft.touch(0o600 if name in _PRIVATE else 0o666)
            draft.write_bytes(content)
            draft.replace(folder / name)
    return [folder / name for name in files]


def _read(name: str) -> str:
    return (resources.files("firmware_sim") / "c" / name).read_text()


def _model(program: Program) -> str:
    lines = [f"/* {MARKER} */", ""]
    constants = program.constants | {"far": FAR, "built_in_voices": program["voices"]}
    constants["block_magic"] = int.from_bytes(block.MAGIC, "little")
    constants["block_version"] = block.VERSION
    lines += [f"#define {name.upper()} ({_number(x)})" for name, x in constants.items()]
    if program.names:  # C has no empty arrays
        lines += ["", "const char *const rtspk_names[RTSPK_SPEAKERS] = {"]
        lines += [f"    {_string(name)}," for name in program.names] + ["};"]
    for name, table in (program.tables | {"built_in": np.frombuffer(program.block, "<u4")}).items():
        literal = hex if table.dtype.kind == "u" else _number
        values = [f"{literal(value)}," for value in table.tolist()]
        lines += ["", f"TABLE {_type(table)} {name}[{len(table)}] = {{"]
        lines += [_indent(" ".join(values[i : i + 6]) for i in range(0, len(values), 6)), "};"]
    return "\n".join(lines) + "\n"


def _call(program: Program, call: Call, stateful: bool) -> str:
    def argument(value: Number | Place) -> str:
        if not isinstance(value, Place):
            return _number(value)
        array = f"s->{value.array}" if value.array in program.buffers else value.array
        return f"{array} + {value.offset}" if value.offset else array

    return f"{call.kernel}({', '.join(['s'] * stateful + [*map(argument, call.arguments)])})"


def _size(program: Program, buffer: str) -> str:
    each = program.per_voice[buffer]
    fixed = len(program.buffers[buffer]) - each * program["room"]
    return f"{fixed} + {each} * RTSPK_MAX_VOICES" if each else str(fixed)


def _indent(lines: Iterable[str]) -> str:
    return "\n".join(f"    {line}" for line in lines)


def _type(value: Number | np.ndarray) -> str:
    if isinstance(value, np.ndarray):
        return "float" if value.dtype.kind == "f" else f"{value.dtype.name}_t"
    return "float" if isinstance(value, float) else "int32_t"


def _number(value: Number) -> str:
    return f"{np.float32(value)!s}f" if isinstance(value, float) else str(value)


def _string(text: str) -> str:
    """Only letters, digits and spaces stand as they are, so no name can alter the literal."""
    plain = re.sub(rb"[^A-Za-z0-9 ]", lambda byte: b"\\%03o" % byte[0][0], block.encode(text))
    return f'"{plain.decode()}"'
