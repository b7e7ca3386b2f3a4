import json
from xml.etree import ElementTree

import pytest
import typer
from typer.testing import CliRunner

from trimtab.base.errors import InputError
from trimtab.evaluation.streams import synthetic_stream
from trimtab_service.cli.compare import compare

app = typer.Typer()
app.command()(compare)
QUICK = ["--set", "algorithm=paired", "--set", "batch_size=20", "--strategy", "PAM0", "--strategy", "PAM2"]


def export(path, number=3):
    stream = synthetic_stream(number, test_rows=0)
    path.parent.mkdir(exist_ok=True)
    rows = (f"{a},{b},{'on' if y else 'off'}-spec" for (a, b), y in zip(stream.x.tolist(), stream.y, strict=True))
    path.write_text("\n".join(["a,b,target", *rows]))
    return path


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False).stdout


def test_the_tables_end_in_advice_and_the_plot_places_methods_by_rank(tmp_path):
    words = " ".join(run(export(tmp_path / "[red]line.csv"), *QUICK, "--plot", tmp_path / "ranks.svg").split())
    assert "[red]line.csv: 580 rows scored, in 29 batches" in words
    assert "last label (baseline)" in words
    assert "PAM2 ranks first, and is clearly ahead of the rest" in words
    assert "--set algorithm=paired --set strategy=PAM2 --set correction=0" in words
    texts = ElementTree.parse(tmp_path / "ranks.svg").iterfind("{*}text")
    methods = [text.text for text in texts if "·" in text.text]
    assert len(methods) == 4
    assert methods[0].startswith("PAM2 · 1.")


def test_json_keeps_files_of_one_name_apart_and_the_page_escapes_them(tmp_path):
    files = [export(tmp_path / "r&d" / "day.csv"), export(tmp_path / "plant" / "day.csv", 1)]
    summary = json.loads(run(*files, files[0], *QUICK, "--json", "--plot", tmp_path / "ranks.html"))
    assert list(summary["files"]) == [str(file) for file in files]
    assert any("only 2 files" in sentence for sentence in summary["conclusions"])
    assert any("PAM2 on 2 of the 2 files" in sentence for sentence in summary["conclusions"])
    page = (tmp_path / "ranks.html").read_text("utf-8")
    assert "<svg" in page
    assert "r&amp;d" in page


@pytest.mark.parametrize(
    ("name", "complaint"), [("ranks.png", r"\.html or \.svg"), ("nowhere/ranks.svg", "does not exist")]
)
def test_a_plot_that_cannot_be_written_is_refused_first(tmp_path, name, complaint):
    with pytest.raises(InputError, match=complaint):
        run(export(tmp_path / "line.csv"), "--plot", tmp_path / name)
