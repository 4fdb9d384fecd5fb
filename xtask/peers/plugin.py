"""Makes an Extism plugin, has it echo 1 KB and frees it, COUNT times. Prints the seconds.

It calls the C library directly, with no WASI, so neither the wrapper nor WASI counts against it.
"""

import sys
import time
from pathlib import Path

from extism_sys import ffi, lib  # type: ignore[import-untyped]

TASK = b"x" * 1024


def main(count: int) -> None:
    guest = Path(__file__).with_name("echo.wat").read_bytes()
    error = ffi.new("char**")
    compiled = lib.extism_compiled_plugin_new(
        guest, len(guest), ffi.NULL, 0, False, error
    )
    if compiled == ffi.NULL:
        sys.exit(ffi.string(error[0]).decode())
    began = time.perf_counter()
    for _ in range(count):
        plugin = lib.extism_plugin_new_from_compiled(compiled, error)
        status = lib.extism_plugin_call(plugin, b"echo", TASK, len(TASK))
        length = lib.extism_plugin_output_length(plugin)
        if (
            status != 0
            or ffi.buffer(lib.extism_plugin_output_data(plugin), length)[:] != TASK
        ):
            sys.exit("the plugin did not echo its task")
        lib.extism_plugin_free(plugin)
    print(time.perf_counter() - began)


if __name__ == "__main__":
    main(int(sys.argv[1]))
