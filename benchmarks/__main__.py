import importlib
import platform
import re
import sys
from pathlib import Path

from analyzers.utilities.parallel import CORES

NAMES = (
    "alarms",
    "video",
    "memory",
    "capsule",
    "encoder",
    "agreement",
    "precision",
    "masking",
    "cuda",
    "node",
    "workers",
    "files",
    "console",
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {unknown.pop()}: choose from {', '.join(NAMES)}")
processor = Path("/proc/cpuinfo").read_text()
features = sorted(set(re.findall(r"avx2|avx512_vnni|avx512_bf16|amx_bf16", processor)))
brand = re.search("model name.*: (.*)", processor)[1]
print(f"{CORES} cores of {brand} with {features}, Python {platform.python_version()}")
for name in sys.argv[1:] or NAMES:
    print(f"\n{name}", flush=True)
    importlib.import_module(f"benchmarks.{name}").run()
