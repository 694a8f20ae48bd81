"""What the process that `warm` forks has done beforehand."""

import gc
import pkgutil
from importlib import import_module

import bwhy_agent
import bwhy_evals
import bwhy_tools
from bwhy_tools.base.wording import bundled_texts
from bwhy_tools.results.model import JsonModel

for package in bwhy_agent, bwhy_evals, bwhy_tools:
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
for name in "pytest", "openai.resources.chat", "anyio._backends._asyncio", "support.warm":
    import_module(name)
for language in "en", "zh":
    bundled_texts(language)
for model in JsonModel.__subclasses__():
    model.model_rebuild()
gc.freeze()
