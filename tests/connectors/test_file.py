"""Mistakes in the connector's file, and secrets."""

import importlib.util
import re
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.support.servers import free_port
from trimtab.base.errors import ConfigError
from trimtab_service.cli.main import app
from trimtab_service.connectors import settings
from trimtab_service.connectors.connector import Connector
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.file import General, load
from trimtab_service.connectors.jobs import pause_after

PAGES = sorted((Path(__file__).parents[2] / "docs").glob("connect*.md"))
SECRET = "s3cr3t/p4ss"
SQL = 'name = "lims"\nkind = "sql"\nmodel = "m"\ndatabase = "sqlite://"\nquery = "select 1 where 1 > :since"\n'
UA = 'name = "dcs"\nkind = "opcua"\nmodel = "m"\nendpoint = "opc.tcp://127.0.0.1:1"\n'


def loaded(folder, text, encoding="utf-8"):
    (folder / "connect.toml").write_text(text, encoding)
    return load(folder / "connect.toml")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no [[sources]]"),
        ("[[source]]\n" + SQL, "Did you mean 'sources'?"),
        ("[[sources]]\n" + SQL + "qurey = 1", "sources.lims: unknown key 'qurey'. Did you mean 'query'?"),
        ("[[sources]]\n" + SQL.replace('"sql"', '"mssql"'), "sources.lims.kind"),
        ("[[sources]]\n" + SQL + 'feed = "f"', "either `feed` or `model`"),
        ("[[sources]]\n" + SQL.replace(":since", "0"), "`query` must ask for what is new"),
        ("[[sources]]\n" + SQL + "start = 2025-04-30T00:00:00", "sources.lims.start: must be a time with its zone"),
        ("[[sources]]\n" + SQL + "every = 10", "sources.lims.every"),
        ("[[sources]]\n" + SQL + "[[sources]]\n" + SQL, "two sources have this name"),
        ("[[sources]]\n" + SQL + f'password = "{SECRET}"', "sources.lims.password: a secret does not go in this file"),
        ("[[sources]]\n" + SQL + f'password = {{"{SECRET}" = 1}}', "sources.lims.password"),
        (f'url = "http://user:{SECRET}@127.0.0.1"', "url: an address must not hold a user or password"),
        ("[[sources]]\n" + UA + 'tags = {TI = "TI104"}', "sources.dcs.tags.TI: 'TI104' is not a node id"),
        ("[[sinks]]\n" + UA + 'value = "i=1"\nheartbeat = "i=2"', "would pass for good"),
        ('state = "C:\\Users\\plant"', "'single quotes'"),
    ],
)
def test_a_mistake_names_its_key_and_no_secret(tmp_path, text, complaint):
    with pytest.raises(ConfigError, match=re.escape(complaint)) as refusal:
        loaded(tmp_path, text)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(tmp_path, encoding):
    assert loaded(tmp_path, f"# °C\r\n[[sources]]\r\n{SQL}start = 2025-04-30", encoding).sources[0].name == "lims"


def test_two_connectors_cannot_share_a_state_but_a_check_can_run_beside_one(tmp_path):
    file = loaded(tmp_path, "[[sources]]\n" + SQL)
    with Connector(file), Connector(file, trial=True), pytest.raises(ConnectorError, match="Another connector"):
        Connector(file)


def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("trimtab_service.connectors.opcua")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ConnectorError, match=re.escape("pip install 'trimtab[opcua]'")):
        Connector(loaded(tmp_path, "[[sources]]\n" + UA), trial=True)


def test_a_password_in_a_databases_complaint_is_struck_out(rig, postgres, monkeypatch, caplog):
    # The server repeats the name of a database that it lacks, so this one is named like the password.
    secret, url = "hunter2hunter2", postgres.new_url().rpartition("/")[0]
    monkeypatch.setenv("LIMS_PASSWORD", secret)
    rig.model()
    source = {
        "kind": "sql",
        "database": f"{url}/{secret}",
        "query": "select :since",
        "password": {"env": "LIMS_PASSWORD"},
    }
    rig.write([source])
    assert rig.once()["sql"].failures
    monkeypatch.setattr("trimtab_service.cli.connect._configure_logs", lambda level: None)
    done = CliRunner().invoke(app, ["connect", str(rig.file), "--check"])
    assert done.exit_code == 1
    for shown in (done.output, caplog.text):
        assert '"***" does not exist' in shown
        assert secret not in shown


def test_the_check_says_that_the_service_is_away(rig):
    rig.write([{"kind": "folder", "path": "."}], url=f"http://127.0.0.1:{free_port()}")
    ((works, found),) = rig.check()
    assert not works
    assert "cannot be reached" in found


def test_retries_back_off_up_to_a_limit():
    assert pause_after(1) <= 0.5 < pause_after(2) < pause_after(4) < pause_after(6) < pause_after(10**6) <= 30


def test_the_manuals_examples_load_and_it_names_every_key(tmp_path):
    text = "".join(page.read_text("utf-8") for page in PAGES)
    examples = re.findall(r"^```toml\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert len(examples) >= 4
    for example in examples:
        loaded(tmp_path, example)
    sections = [General, *(kind for name, kind in vars(settings).items() if name.endswith("Settings"))]
    keys = {key for section in sections for key in section.model_fields}
    assert [key for key in keys if not re.search(rf"(?m)`{key}[` ]|^{key} = |^\[+(\w+\.)?{key}\]", text)] == []
