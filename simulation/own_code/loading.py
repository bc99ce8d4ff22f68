"""Run a study's Python file, and make its cells."""

import ast
import inspect
import math
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from numbers import Real
from types import MappingProxyType, ModuleType
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mnlfa.errors import closest
from mnlfa.settings import Section, SettingError, at
from simulation.design_file import Name, check_name
from simulation.storage.folder import digest
from simulation.study import CODE, Cell, Levels

ANALYSIS = "main"
_FILE_NAME = "<study>"  # stored messages must not depend on its path
_ARGUMENTS = {"truth": "cell", "generate": "cell, rng", "analyse": "cell, data, method"}
_GUESSED_SECONDS = 1e-5  # only the ratios matter, as the runner times the code itself


class Methods(Section):
    methods: Annotated[list[Name], Field(min_length=1)]


@cache
def load_module(source: str) -> ModuleType:
    module = ModuleType(f"study_{digest(source)}")
    sys.modules[module.__name__] = module  # where dataclasses and pickle look for it
    before = global_random_state()
    with blaming_code():
        exec(compile(source, _FILE_NAME, "exec"), vars(module))
    if global_random_state() != before:
        raise SettingError(
            (), "it uses NumPy's global random generator. Use default_rng(SEED) for a constant."
        )
    _check_for_pythons_generator(source)
    for name, arguments in _ARGUMENTS.items():
        try:
            inspect.signature(getattr(module, name, None)).bind(  # type: ignore[arg-type]
                *arguments.split(),
                **{"rng": None} if name == "analyse" and takes_rng(module) else {},
            )
        except TypeError:
            raise SettingError((), f"it needs a function {name}({arguments}). Add it.") from None
    return module


def global_random_state() -> tuple[Any, ...]:
    _, keys, *position = np.random.get_state()  # noqa: NPY002
    return np.asarray(keys).tobytes(), *position


def _check_for_pythons_generator(source: str) -> None:
    """Its state would show nothing, because the threads of Dask and Jupyter draw from it too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            home = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = {home + alias.name for alias in node.names} - {"random.Random"}
            if any(name.partition(".")[0] == "random" for name in names):
                raise SettingError(
                    (),
                    f"line {node.lineno} imports Python's global random generator. Draw from "
                    "`rng`, or import only Random and seed it from `rng`.",
                )


def check_unused_names(source: str, keys: list[str]) -> None:
    """A name that nothing reads, and that is nearly a key, is a slip."""
    names = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)]
    read = {node.id for node in names if isinstance(node.ctx, ast.Load)}
    for name in {node.id for node in names if node.col_offset == 0} - read - set(keys):
        if close := closest(name, keys):
            raise SettingError((name,), f'nothing uses this. Did you mean "{close}"?')


def takes_rng(module: ModuleType) -> bool:
    return "rng" in inspect.signature(module.analyse).parameters


def make_cell(module: ModuleType, levels: Levels, methods: list[str], code: dict[str, str]) -> Cell:
    with blaming_code():
        truths = module.truth(MappingProxyType(levels))
    is_table = isinstance(truths, Mapping) and all(isinstance(term, str) for term in truths)
    if not (
        is_table
        and truths
        and all(isinstance(v, Real) and math.isfinite(v) for v in truths.values())
    ):
        raise SettingError(
            (),
            f"truth returned {truths!r:.80}. Return each estimand's name and finite "
            'value, as in {"mean": 0.0}.',
        )
    with at("truth"):
        values = {check_name(term): float(value) for term, value in truths.items()}
    settings = {CODE: code, "truth": values} | {f"methods.{method}": {} for method in methods}
    return Cell(levels, methods, {ANALYSIS: values}, settings, _GUESSED_SECONDS)


def digest_code(source: str, plain_keys: list[str]) -> dict[str, str]:
    """Return a digest of each function, and of the rest.

    Comments, layout and docstrings are no part. Nor are ``plain_keys``, unless code reads them.
    """
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(
            node
        ):
            node.body = node.body[1:]
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    ignored = set(plain_keys) - {node.id for node in names if isinstance(node.ctx, ast.Load)}
    parts: dict[str, list[str]] = {"the rest of the file": []}
    for node in tree.body:
        targets = getattr(node, "targets", [getattr(node, "target", None)])
        if not all(isinstance(target, ast.Name) and target.id in ignored for target in targets):
            name = node.name if isinstance(node, ast.FunctionDef) else "the rest of the file"
            parts.setdefault(name, []).append(ast.unparse(node))
    return {name: digest(texts) for name, texts in parts.items()}


def explain(error: BaseException) -> str:
    """Say what went wrong, and at which line of the study's own file."""
    own = [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _FILE_NAME
    ]
    where = f" (line {own[-1].lineno}, in {own[-1].name})" if own else ""
    return f"{type(error).__name__}: {error}{where}"


@contextmanager
def blaming_code() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_absent = isinstance(error, ModuleNotFoundError)
        remedy = (
            "A study is one file, and imports only what is installed" if is_absent else "Mend it"
        )
        raise SettingError((), f"{explain(error)}. {remedy}.") from None


def settings_of(module: ModuleType, keys: list[str]) -> dict[str, Any]:
    """Return the module's values of some keys, with ranges, tuples and arrays as lists."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: plain(inner) for key, inner in value.items()}
        value = value.tolist() if hasattr(value, "tolist") else value
        return list(map(plain, value)) if isinstance(value, list | tuple | range) else value

    return {key: plain(getattr(module, key)) for key in keys if hasattr(module, key)}
