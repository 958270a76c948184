"""A program as C99."""

import re
import tempfile
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from string import Template

import numpy as np

from firmware_sim.program import DELAY, FAR, LOOP, Call, Number, Place, Program
from rtspk.errors import InputError

MARKER = "Written by `rtspk export`, which will overwrite any change."


def sources(program: Program) -> dict[str, str]:
    """The text of each file."""
    own = "network" if program.method == "compact" else "neighbours"
    kernels = "\n".join(_read(f"{name}.c") for name in ("spectrum", own, "tracker"))
    stateful = set(re.findall(r"KERNEL (\w+)\(rtspk_state", kernels))
    phases = [program.calls(phase)[1:] for phase in range(LOOP.stop)]  # `take` precedes the switch
    cases = [
        f"    case {phase}:\n"
        + "".join(f"        {_call(program, call, call.kernel in stateful)};\n" for call in calls)
        + "        break;"
        for phase, calls in enumerate(phases)
    ]
    arrays = [f"{_type(x)} {name}[{len(x)}];" for name, x in program.buffers.items()]
    scalars = [f"{_type(x)} {name};" for name, x in program.variables.items()]
    first = {
        f"{n}[{i}]": x[i].item() for n, x in program.buffers.items() for i in np.flatnonzero(x)
    }
    first |= {name: value for name, value in program.variables.items() if value}
    parts = program.constants | {
        "marker": MARKER, "method": program.method, "rate": program.rate, "kernels": kernels,
        "fields": _indent(arrays + scalars), "schedule": "\n".join(cases),
        "delay": DELAY, "loop_first": LOOP[0], "loop_last": LOOP[-1],
        "first_values": _indent(f"s->{name} = {_number(value)};" for name, value in first.items()),
    }  # fmt: skip
    files = {name: Template(_read(name)).substitute(parts) for name in ("rtspk.h", "rtspk.c")}
    return files | {"rtspk_model.h": _model(program), "example.c": _read("example.c")}


def write(program: Program, folder: Path) -> list[Path]:
    """Returns the files written. An example.c that is there is the user's to edit, so it stays."""
    files = sources(program)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder to export to")
    if (folder / "example.c").exists():
        del files["example.c"]
    for path in (folder / name for name in files):
        if path.exists() and not path.read_bytes().startswith(f"/* {MARKER}".encode()):
            raise InputError(f"{path} is not from `rtspk export`; move it, or name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        with tempfile.TemporaryDirectory(dir=folder) as work:  # so no file is ever half written
            draft = Path(work, name)
            draft.touch(0o600 if name == "rtspk_model.h" else 0o666)  # it describes people's voices
            draft.write_text(text)
            draft.replace(folder / name)
    return [folder / name for name in files]


def _read(name: str) -> str:
    return (resources.files("firmware_sim") / "c" / name).read_text()


def _model(program: Program) -> str:
    lines = [f"/* {MARKER} */", ""]
    constants = program.constants | {"far": FAR}
    lines += [f"#define {name.upper()} ({_number(x)})" for name, x in constants.items()]
    lines += ["", "const char *const rtspk_names[RTSPK_SPEAKERS] = {"]
    lines += [f"    {_string(name)}," for name in program.names] + ["};"]
    for name, table in program.tables.items():
        values = [f"{_number(value)}," for value in table.tolist()]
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


def _indent(lines: Iterable[str]) -> str:
    return "\n".join(f"    {line}" for line in lines)


def _type(value: Number | np.ndarray) -> str:
    return "float" if np.asarray(value).dtype.kind == "f" else "int32_t"


def _number(value: Number) -> str:
    return f"{np.float32(value)!s}f" if isinstance(value, float) else str(value)


def _string(text: str) -> str:
    """Only letters, digits and spaces stand as they are, so no name can alter the literal."""
    encoded = text.encode().replace(b"\0", b"\xc0\x80")  # a zero would end the string
    plain = re.sub(rb"[^A-Za-z0-9 ]", lambda byte: b"\\%03o" % byte[0][0], encoded)
    return f'"{plain.decode()}"'
