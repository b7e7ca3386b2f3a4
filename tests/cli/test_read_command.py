import gzip
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from tests.support.exports import PROCESS_FILES, SAMPLES
from trimtab_service.cli.read import read

ZONE = ("--set", "input.timezone=Europe/Amsterdam")
DECLARED = {
    "european.csv": ("--set", "input.day_first=true"),
    "ignition_tall.csv": ("--set", "input.quality=ignition"),
}
EXPECTED = (SAMPLES / "expected.csv").read_text()


def run(*arguments):
    app = typer.Typer()
    app.command()(read)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_all_the_samples_are_there():
    assert len(PROCESS_FILES) == 15


@pytest.mark.parametrize("name", PROCESS_FILES)
def test_every_process_sample_reads_to_the_expected_table_gzipped_or_not(name, tmp_path):
    packed = tmp_path / "export"
    packed.write_bytes(gzip.compress((SAMPLES / name).read_bytes()))
    for path in (SAMPLES / name, packed):
        assert run(path, *ZONE, *DECLARED.get(name, ())).stdout == EXPECTED


def test_the_lab_sample_reads_to_the_expected_labels():
    assert run(SAMPLES / "lims_results.csv", "--labels", *ZONE).stdout == (SAMPLES / "expected_labels.csv").read_text()


def test_what_was_dropped_is_said_apart_from_the_table():
    result = run(SAMPLES / "datalink_sampled.csv", *ZONE)
    assert "'I/O Timeout' is not a number" in result.stderr
    assert "Timeout" not in result.stdout


def test_an_interval_puts_the_file_on_the_grid():
    lines = EXPECTED.splitlines()
    assert run(SAMPLES / "long.csv", "--set", "input.interval=2m").stdout.splitlines() == lines[:1] + lines[1::2]


def test_formulas_in_names_and_classes_stay_text(tmp_path):
    path = tmp_path / "export.csv"
    path.write_text("=1+1,target\n-2,@SUM(A1)\n")
    assert run(path, "--set", "task=classification").stdout == "'=1+1,target\n-2,'@SUM(A1)\n"


def test_a_corrected_sample_time_and_an_old_result_sent_last(tmp_path):
    path = tmp_path / "lab.csv"
    path.write_text(
        "sample_id,sampled_at,result_at,result\n"
        "A,2025-03-04 06:00,2025-03-04 08:00,1\nA,2025-03-04 05:00,2025-03-04 09:00,1\n"
        "B,2025-03-04 07:00,2025-03-04 11:00,2\nB,2025-03-04 07:00,2025-03-04 10:00,20\n"
    )
    assert run(path, "--labels").stdout.splitlines()[1:] == [
        "A,,2025-03-04T05:00:00Z,1,,sample time corrected",
        "B,,2025-03-04T07:00:00Z,2,,replaces 20",
    ]


def test_an_ambiguous_file_ends_with_the_setting_and_no_traceback():
    command = [sys.executable, "-c", "from trimtab_service.cli.main import main; main()", "read"]
    result = subprocess.run([*command, SAMPLES / "european.csv"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert "input.day_first" in result.stderr
    assert "Traceback" not in result.stderr
