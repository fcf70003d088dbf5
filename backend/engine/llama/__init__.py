"""The llama.cpp engine, on llama-cpp-python's low-level API.

That package imports its high-level API as well, and with it numpy and Jinja, so that a model
begins to load after 0.18 s in place of 0.06 s. Python offers no way to import a submodule without
running its package, so the package's entry is made here, from the low-level module alone.
"""

import sys
from importlib import import_module, util

if "llama_cpp" not in sys.modules and (spec := util.find_spec("llama_cpp")):
    package = sys.modules["llama_cpp"] = util.module_from_spec(spec)
    low_level = vars(import_module("llama_cpp.llama_cpp"))
    vars(package).update({name: value for name, value in low_level.items() if name[0] != "_"})
