"""Imports transformers in about half the time, in processes that are ours alone: the worker and the commands.

It spares work that has no part in any number: torch's compiler, multi-process training, and a scan of transformers'
own source. The Python API never uses this, because the user's program may want those.
"""

import pickle
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module, metadata, util
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from explorer.own_files import cache_folder, write_privately

# This leans on both libraries' internals, so any other version is imported the ordinary way.
_TESTED = {"torch": "2.13.", "transformers": "5.27."}
_TRACING = "torch._dynamo._trace_wrapped_higher_order_op"


def import_quickly() -> None:
    versions = {name: metadata.version(name) for name in _TESTED}
    if "transformers" in sys.modules or not all(versions[name].startswith(_TESTED[name]) for name in _TESTED):
        return
    import torch

    # As on a torch built without it, which transformers and accelerate support.
    torch.distributed.is_available = lambda: False
    _import_transformers(versions["transformers"])
    _import_modelling_without_compiler(torch)


def _import_modelling_without_compiler(torch: Any) -> None:
    """transformers imports the compiler for decorators that matter only when compiling. Later uses still load it."""

    def unchanged(function: Any = None, **_: Any) -> Any:
        return unchanged if function is None else function

    compiler = SimpleNamespace(allow_in_graph=unchanged, assume_constant_result=unchanged)
    tracing = SimpleNamespace(TransformGetItemToIndex=lambda: import_module(_TRACING).TransformGetItemToIndex())
    with (
        _standing_in(vars(torch), {"_dynamo": compiler}),
        _standing_in(vars(torch.compiler), {"allow_in_graph": unchanged, "disable": unchanged}),
        _standing_in(sys.modules, {_TRACING: tracing}),
    ):
        import_module("transformers.modeling_utils")
        import_module("transformers.masking_utils")


@contextmanager
def _standing_in(namespace: dict[str, Any], stand_ins: dict[str, Any]) -> Iterator[None]:
    originals = {name: namespace[name] for name in stand_ins if name in namespace}
    namespace.update(stand_ins)
    try:
        yield
    finally:
        for name in stand_ins:
            del namespace[name]
        namespace.update(originals)


def _import_transformers(version: str) -> None:
    """transformers reads every file of its `models` folder, twice, to list what they export. We remember the list."""
    spec = util.find_spec("transformers")
    assert spec and spec.loader and spec.origin
    sys.modules["transformers"] = package = util.module_from_spec(spec)
    vars(package)["__version__"] = version  # all that its utilities need of it
    importing: Any = import_module("transformers.utils.import_utils")
    models, scan = Path(spec.origin).with_name("models"), importing.create_import_structure_from_path
    exports = _remembered(models, scan)
    importing.create_import_structure_from_path = lambda path: (
        exports if Path(path) in (models, models / "__init__.py") else scan(path)
    )
    spec.loader.exec_module(package)


def _remembered(models: Path, scan: Callable[[Path], Any]) -> Any:
    """The scan's result, from the user's cache unless a file has been added, removed or edited since."""
    stamps = {str(path): path.stat().st_mtime_ns for path in models.glob("*/*.py")}
    file = cache_folder() / f"exports-{zlib.crc32(bytes(models)):08x}.pickle"
    with suppress(Exception):  # a cache that is missing, damaged or from another version is just made again
        saved_stamps, result = pickle.loads(file.read_bytes())
        if saved_stamps == stamps:
            return result
    result = scan(models)
    with suppress(OSError):
        write_privately(file, pickle.dumps((stamps, result)))
    return result
