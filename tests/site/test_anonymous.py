"""`capture --anonymize`: the names go, and the diagnosis stays."""

import json
import re

import pytest

from bwhy_tools.base.json_data import strings_in
from bwhy_tools.site.anonymous.disguise import Disguise
from bwhy_tools.site.anonymous.rewrite import anonymous
from bwhy_tools.site.recording import Recording
from support.cases import all_cases
from support.cluster import run_bwhy
from support.incident import Incident, diagnose, feature
from support.inspections import host, process
from support.thorough import some

ALL = all_cases()
WRAP = "\n" + " " * 21


def copy_of(document):
    copy = anonymous(Recording.model_validate(document), document.get("truth"), "key")
    return copy.recording.model_dump(mode="json") | {"truth": copy.truth}, copy.kept


def text_of(document):
    return "\n".join(f"{key}\n{value}" for key, value in strings_in(document)).replace(WRAP, "")


def anonymize(document, folder, *options):
    (folder / "in.json").write_text(json.dumps(document))
    files = ["--replay", folder / "in.json", "-o", folder / "out.json"]
    return run_bwhy("capture", "--anonymize", *files, *options)


@pytest.mark.parametrize("name", some(ALL))
def test_each_case_keeps_its_answer_and_loses_the_names_that_its_report_gives(name):
    copy, kept = copy_of(ALL[name])
    before, after = diagnose(ALL[name]), diagnose(copy)
    assert (after.cause, after.confidence) == (before.cause, before.confidence)
    assert (after.kind, len(after.evidence)) == (before.kind, len(before.evidence))
    job, holders = before.details, ALL[name]["truth"].get("holders") or []
    names = {job.user, *holders, *job.hosts}
    # A process has only its program's name.
    names |= set() if job.job.startswith("pid/") else {job.name.removesuffix(".sh")}
    # Numbers stay, so "run_77" is as ordinary as "run".
    names |= {re.sub(r"_\d+$", "", part) for part in (job.cwd or "").split("/")}
    own = names - {"", "nobody", "default", "localhost", *kept}
    text = text_of(copy)
    assert [each for each in own if re.search(rf"\b{re.escape(each)}\b", text)] == []


def test_planted_names_addresses_and_secrets_are_gone_and_the_file_replays(tmp_path):
    command = "/tools/heronflow/launch --password Hunter2Hunter2"
    incident = Incident(
        "t.marchetti", cwd="/proj/zephyr/quillon", name="猎鹰 ridge", command=command
    )
    incident.licenses(feature("Solver", 1, ["okonkwo ws-basilisk"], ["t.marchetti cmp1"]))
    log = (
        "mail t.marchetti@brightwater.com from 172.19.44.8, fd12:3456:789a::17, 3c:ec:ef:12:9a:01\n"
        "reading /proj/nimbus/tarragon.lib with api_key=Zq81TopSecret\n"
    )
    incident.output(log).file("osprey.log", log)
    planted = [
        "marchetti",
        "zephyr",
        "quillon",
        "猎鹰",
        "heronflow",
        "Hunter2",
        "okonkwo",
        "basilisk",
        "brightwater",
        "172.19.44.8",
        "fd12:3456",
        "3c:ec:ef",
        "nimbus",
        "tarragon",
        "TopSecret",
        "osprey",
        "cmp1",
    ]
    assert [each for each in planted if each not in text_of(incident.document())] == []
    done = anonymize(incident.document(), tmp_path)
    copy = json.loads((tmp_path / "out.json").read_text())
    assert [each for each in planted if each in text_of(copy)] == []
    assert diagnose(copy).cause == incident.diagnose().cause == "license-wait"
    assert "same cause and confidence" in done.stdout
    assert "NOT removed" in done.stdout


@pytest.mark.parametrize("cut", range(1, 34))
def test_a_name_or_a_secret_is_found_wherever_lsf_breaks_the_line(cut):
    disguise, line = Disguise("key"), "okonkwo --password=Hunter2Hunter2>, Queue <q>"
    disguise.add_exact("okonkwo")
    hidden = disguise.hide(line[:cut] + WRAP + line[cut:])
    assert hidden.index(WRAP) == cut
    # A break after "--pass" may have been a blank, and then all that follows is its value.
    assert re.fullmatch(
        r"(?!okonkwo)\w{7} --pass(word[=X]|X{5})X{14}>, Queue <q>", hidden.replace(WRAP, "")
    )


def test_file_servers_and_groups_that_the_inspector_names_are_replaced():
    mounts = [{"mount": "/proj", "source": "zebra7:/export"}]
    seen = host(process(1), nfs=mounts, gaps=[{"source": "falcons", "reason": "group"}])
    copy, _ = copy_of(Incident().inside(seen).document())
    assert re.findall("zebra|falcons", text_of(copy)) == []


def test_a_private_key_is_crossed_out_and_what_follows_it_stays():
    key = "-----BEGIN RSA PRIVATE KEY-----\nMIIEow\nIBAAKC\n-----END RSA PRIVATE KEY-----"
    hidden = Disguise("key").hide(f"a\n{key}\ntoken=abcdefgh then")
    assert re.fullmatch(r"a\n[X\s]+\ntoken=X{8} then", hidden)


def test_hosts_keep_their_numbers_so_that_a_range_means_the_same_hosts():
    disguise = Disguise("key")
    disguise.add_numbered("rack12")
    one, many = disguise.hide("rack13 rack[12-15]").split()
    assert (one[4:], many, one[:4] == "rack") == ("13", f"{one[:4]}[12-15]", False)


def test_two_copies_share_no_names_and_the_original_is_untouched(tmp_path):
    users = set()
    for _ in range(2):
        done = anonymize(Incident("t.marchetti").document(), tmp_path, "--json")
        assert json.loads(done.stdout)["same_diagnosis"] is True
        users.add(json.loads((tmp_path / "out.json").read_text())["user"])
    assert len(users) == 2
    assert json.loads((tmp_path / "in.json").read_text())["user"] == "t.marchetti"


def test_the_user_is_told_when_the_copy_gives_another_answer(tmp_path):
    """This user's name is a word of the message that the diagnosis needs."""
    incident = Incident("license").output("Waiting for license Solver\n" * 5)
    done = anonymize(incident.document(), tmp_path)
    assert incident.diagnose().cause == "license-wait"
    assert "does NOT replay to the same answer" in done.stdout


def test_a_damaged_recording_leaves_the_output_file_as_it_was(tmp_path):
    (tmp_path / "out.json").write_text("earlier")
    done = anonymize({"format": 1, "user": []}, tmp_path)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert (tmp_path / "out.json").read_text() == "earlier"


def test_a_live_capture_is_anonymized_with_its_label(cluster, tmp_path):
    cluster.incident.job(name="falconridge")
    label = ["--truth", "license-wait", "--holder", "okonkwo", "--must-name", r"\bokonkwo\b"]
    done = cluster.run("capture", "7", "--anonymize", "-o", tmp_path / "out.json", *label)
    assert done.returncode == 0, done.stderr
    written = (tmp_path / "out.json").read_text()
    truth = json.loads(written)["truth"]
    assert not re.search("falconridge|okonkwo", written)
    assert re.fullmatch(truth["must_name"][0], truth["holders"][0])


def test_source_that_may_not_be_read_and_labelled_secrets_leave_an_older_recording(tmp_path):
    hidden = {"file": "/h/.a.py", "text": "ZZlineZZ", "before": "ZZaboveZZ", "may_be_quoted": False}
    shown = {"file": "/w/b.py", "text": "log_in(db_pass='ZZquotedZZ', again=True)"}
    process = {
        "pid": 5,
        "command": "tool --api_key ZZoptionZZ",
        "script": "KEY=ZZscriptZZ\nuntil probe ZZloopZZ; do sleep 2; done\n",
        "stacks": [{"frames": [hidden, shown]}],
    }
    result = "BWHY-INSPECTION " + json.dumps({"version": 1, "host": "a", "processes": [process]})
    document = Incident().document()
    document["env"] = {"DB_PASS": "ZZtableZZ"}
    document["commands"] += [
        {"t": 0, "argv": ["look", "--password", "ZZlistZZ"], "exit": 0, "stdout": result},
        {"t": 0, "argv": ["look"], "exit": 0, "stdout": result[:-10]},
    ]
    assert anonymize(document, tmp_path).returncode == 0
    copy = (tmp_path / "out.json").read_text()
    assert re.findall(r"ZZ\w+ZZ", copy) == []
    assert "again=True" in copy
    assert "until probe" in copy
