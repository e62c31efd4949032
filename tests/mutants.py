"""Copies of a hook with one piece of its source broken, as controls for the tests of moves."""

import inspect
import sys
import types

from samplers.compiled import Hook


def mutant(hook, old, new):
    """`hook`, compiled from a copy of its module in which `old` reads `new`."""
    source = inspect.getsource(sys.modules[hook.function.__module__])
    assert old in source, f"the source no longer holds {old!r}"
    source = source.replace(old, new).replace("@hook\n", "").replace("@entry_point\n", "")
    module = types.ModuleType("mutant")
    sys.modules["mutant"] = module
    exec(source, module.__dict__)
    return Hook(getattr(module, hook.name), cache=False)
