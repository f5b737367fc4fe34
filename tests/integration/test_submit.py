"""What the bundle's `submit` tells spark-submit. test_cluster.py runs it on a site that names a Python."""

import shutil

import pytest

from tests.integration import installs

OWN, SHIPPED = "the bundle/environment/bin/python", "./environment/bin/python"
IMAGE = "/opt/clustlib/environment/bin/python"
KUBERNETES = str(installs.CHECKOUT / "conf/spark/kubernetes.conf")


@pytest.mark.parametrize(
    ("options", "driver", "executors", "ships"),
    [
        ([], OWN, SHIPPED, True),
        (["--verbose", "--name", "a job", "--master", "local[2]"], OWN, OWN, False),
        (["--master=yarn", "--deploy-mode=cluster"], SHIPPED, SHIPPED, True),
        (["--master", "yarn", "--deploy-mode", "cluster", "--master", "local", "--deploy-mode", "client"],
         OWN, OWN, False),
        (["--conf", "spark.pyspark.python=/my python"], "/my python", "/my python", True),
        (["-c", "spark.pyspark.driver.python=/mine"], "/mine", SHIPPED, True),
        (["--properties-file", KUBERNETES], IMAGE, IMAGE, True),
        (["--properties-file", KUBERNETES, "--conf=spark.pyspark.python=/mine"], "/mine", "/mine", True),
    ],
)  # fmt: skip
def test_the_python_is_the_bundles_unless_the_caller_names_one(tmp_path, options, driver, executors, ships):
    for program in (tmp_path / OWN, tmp_path / "bin/spark-submit"):
        program.parent.mkdir(parents=True)
        program.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
        program.chmod(0o755)
    submit = shutil.copy(installs.CHECKOUT / "conf/spark/submit", tmp_path / "the bundle")
    given = [*options, "job.py", "--master", "local", "--conf", "spark.pyspark.python=/of/the/job"]
    printed = installs.run(submit, *given, env=installs.plain_environment(SPARK_HOME=tmp_path)).stdout
    assert printed.replace(f"{tmp_path}/", "").splitlines() == [
        *["--archives", "the bundle/environment.tar.gz#environment"] * ships,
        *("--conf", f"spark.pyspark.python={executors}"),
        *("--conf", f"spark.pyspark.driver.python={driver}"),
        *given,
    ]
