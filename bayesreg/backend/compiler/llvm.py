"""Compile LLVM text for this processor, and keep the machine code on disk."""

from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

import llvmlite.binding as llvm
import pytensor

_CHECKSUM_BYTES = sha256().digest_size
_lock = Lock()


@cache
def _processor() -> tuple[str, str, str]:
    """The system, and the processor's name and features."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return (
        llvm.get_process_triple(),
        llvm.get_host_cpu_name(),
        llvm.get_host_cpu_features().flatten(),
    )


def _machine() -> Any:
    triple, name, features = _processor()
    return llvm.Target.from_triple(triple).create_target_machine(name, features, opt=2, jit=True)


class MachineCode:
    """Its functions' addresses hold as long as it does.

    Text that is scheduled and vectorised already needs no `optimising`, which takes as long as the
    rest. An entry in the cache is named by all that its code depends on, so unlike nodes can share
    a home. One that is damaged is compiled again, and one that cannot be written costs only the
    next process's time.
    """

    def __init__(self, text: str, *, optimising: bool = False) -> None:
        key = sha256(
            repr((text, optimising, _processor(), llvm.llvm_version_info)).encode()
        ).hexdigest()
        path = Path(pytensor.config.base_compiledir, "bayesreg", key)
        with _lock:
            if not (code := _read(path)):
                _write(path, code := _compiled(text, optimising))
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        return self._engine.get_function_address(name)


def _compiled(text: str, optimising: bool) -> bytes:
    machine, module = _machine(), llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes = builder.getModulePassManager() if optimising else llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()  # It puts local variables in registers.
    passes.run(module, builder)
    return machine.emit_object(module)


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        content = path.read_bytes()
        if sha256(code := content[_CHECKSUM_BYTES:]).digest() == content[:_CHECKSUM_BYTES]:
            return code
    return None


def _write(path: Path, code: bytes) -> None:
    temporary = path.with_suffix(f".{uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.write_bytes(sha256(code).digest() + code)
        temporary.replace(path)
    except OSError:
        with suppress(OSError):
            temporary.unlink()
