import os
import subprocess

import pytest
from e2e.program import BUILD, ROOT


def test_unit(googletest, require):
    result = subprocess.run(
        [BUILD / "unit-tests", f"--gtest_filter={googletest}"],
        capture_output=True,
        text=True,
        env=os.environ | {"PQRSA_SOURCE": str(ROOT)},
    )
    assert result.returncode == 0, result.stdout + result.stderr
    if "[  SKIPPED ]" in result.stdout:
        require("vectors is absent" not in result.stdout, "../shared/vectors is absent")
        pytest.skip("this CPU lacks the kernel")
    assert "[  PASSED  ] 1 test" in result.stdout


def test_vector_code_is_private_to_its_files():
    """The linker could hand a shared symbol from one of these files to a node that cannot run it."""
    objects = sorted(BUILD.glob("src/math/kernels/kernel_avx*.o"))
    if not objects:
        pytest.skip("this is not an x86-64 build")
    for path in objects:
        symbols = subprocess.check_output(["nm", "-C", "--defined-only", path], text=True).splitlines()
        shared = [
            line for line in symbols if line.split()[1] in "TWwVvui" and "__gxx_personality" not in line
        ]
        assert shared == []
        assert not any("_GLOBAL__sub_I" in line for line in symbols)
