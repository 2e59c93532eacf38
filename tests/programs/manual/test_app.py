import subprocess


def test_the_program_passes():
    assert subprocess.check_output(["./app"], text=True) == "PASS\n"
