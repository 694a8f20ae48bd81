"""Settings and recordings as people really save them, and broken ones."""

import json

import pytest

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.settings_files import load_settings, load_wording
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.site.recording import load_recording
from support.cluster import run_bwhy
from support.incident import Incident


@pytest.fixture
def user_file(private_home):
    path = private_home / ".config" / "bwhy" / "config.toml"
    path.parent.mkdir(parents=True)
    return path


def test_variables_beat_the_users_file_which_beats_the_sites(private_home, user_file, monkeypatch):
    (private_home / "site.toml").write_text('lang = "zh"\nprobe_queue = "a"\nprobe = false')
    user_file.write_bytes(b'\xef\xbb\xbfprobe_queue = "b"\r\nlicense_servers = "1@x:2@y"\r\n')
    monkeypatch.setenv("BWHY_PROBE", "true")
    settings = load_settings()
    assert (settings.lang, settings.probe_queue, settings.probe) == ("zh", "b", True)
    assert settings.license_servers == ("1@x", "2@y")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"probe = ", "is not valid TOML"),
        ("lang = 'zh'".encode("utf-16"), "is not UTF-8 text"),
        (b"licence_servers = []", 'The nearest is "license_servers"'),
        (b"command_timeout = -1", "command_timeout: Input should be greater than 0"),
        (b"license_servers = ['lic01']", "neither port@host nor"),
        (b"license_servers = ['1@a:lic01']", "neither port@host nor"),
        (b"memory_request = 'mem={0}'", "must hold {amount} once"),
        (b'license_prefix = "bsub \'"', "No closing quotation"),
        (b"#" * 2**21, "larger than the limit"),
    ],
    ids=range(9),
)
def test_broken_settings_name_the_file_and_the_cause(user_file, content, complaint):
    user_file.write_bytes(content)
    done = run_bwhy("jobs")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert str(user_file) in done.stderr
    assert complaint in done.stderr


def test_site_texts_replace_ours_and_a_wrong_placeholder_is_refused(user_file):
    user_file.write_text('texts_dir = "."')
    texts = user_file.parent / "en.toml"
    texts.write_text('[option]\nkill = "End it"')
    assert load_wording(load_settings()).label("option.kill") == "End it"
    texts.write_text('[option]\nkill = "End {it}"')
    with pytest.raises(BwhyError, match=r"option\.kill"):
        load_wording(load_settings())


@pytest.mark.parametrize(
    "entry", ["pattern = '('\nmeaning = 'waiting'", "pattern = 'a'\nmeaning = 'stuck'", ""]
)
def test_broken_message_file_names_the_entry(tmp_path, entry):
    (tmp_path / "m.toml").write_text(f"[[message]]\n{entry}")
    with pytest.raises(BwhyError, match=r"m\.toml: message\.0\."):
        Messages([tmp_path / "m.toml"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_recording_opens_in_any_unicode_encoding_and_hides_its_truth(tmp_path, encoding):
    document = Incident(name="回归").document() | {"truth": {"cause": "deadlock"}}
    (tmp_path / "r.json").write_text(json.dumps(document, ensure_ascii=False), encoding=encoding)
    recording = load_recording(tmp_path / "r.json")
    assert "回归" in recording.model_dump_json()
    assert "deadlock" not in recording.model_dump_json()


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "not a valid recording"),
        ("[]", "not a valid recording"),
        ("[" * 100_000, "not a valid recording"),
        ('{"format": 2}', "Upgrade bwhy"),
        (json.dumps(Incident().document() | {"commands": [{"t": 0}]}), "commands.0.argv"),
        (json.dumps(Incident().document() | {"recorded_at": "2027-01-01T00:00"}), "timezone"),
    ],
    ids=range(6),
)
def test_broken_recording_names_the_cause(tmp_path, content, complaint):
    (tmp_path / "r.json").write_text(content)
    with pytest.raises(BwhyError, match=complaint):
        load_recording(tmp_path / "r.json")


@pytest.mark.parametrize("setting", ["skills_dir", "allowed_commands", "read_roots"])
def test_check_names_a_path_of_the_settings_that_does_not_exist(cluster, setting, tmp_path):
    cluster.variables[f"BWHY_{setting.upper()}"] = str(tmp_path / "nope")
    [item] = [each for each in cluster.json("check") if each["name"] == "settings"]
    assert (item["status"] != "ok", "nope" in item["detail"]) == (True, True)
