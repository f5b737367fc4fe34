import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1] / "clustlib"
LAYERS = ["cli", "ml", "runs", "report", "methods", "text", "io", "engine", "kernels", "settings", "errors"]


def imports(layer):
    for path in [*(PACKAGE / layer).rglob("*.py"), *PACKAGE.glob(f"{layer}.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield path.name, node.module
            elif isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    above = tuple(f"clustlib.{name}" for name in LAYERS[: LAYERS.index(layer)])
    assert [found for found in imports(layer) if found[1].startswith(above)] == []


@pytest.mark.parametrize("layer", ["kernels", "text", "report", "runs", "cli"])
def test_most_layers_never_import_spark(layer):
    assert [found for found in imports(layer) if found[1].startswith("pyspark")] == []


def test_sparks_private_names_are_in_two_files():
    private = re.compile(
        r"\.(_j(vm|df|sc|rdd|spark\w+)|_gateway|_ensure_initialized|_active_spark_context|_origin|_sc|rdd|_bypass_serializer)\b"
        r"|pyspark\.(daemon|worker|serializers|java_gateway)|\bRDD\b"
    )
    found = {path.name for path in PACKAGE.rglob("*.py") if private.search(path.read_text(encoding="utf-8"))}
    assert found == {"session.py", "hadoop.py"}


@pytest.mark.parametrize("job", ["fcm", "swarm", "stream", "anomalies", "export"])
def test_a_refusal_loads_no_heavy_library(job):
    code = (
        f"import sys; from clustlib.cli.main import main; assert main(['{job}']) == 2; "
        "print(sorted({'pyspark', 'numpy', 'pyarrow'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
