"""No word of a command can be read by the launcher that it stands behind."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bwhy_tools.base.errors import CouldNotLook, Refused
from bwhy_tools.schedulers import launch
from bwhy_tools.schedulers.registry import read_request

words = st.one_of(st.just(":"), st.text("ab:;-/ '\"$#", max_size=4))
commands = st.lists(words, max_size=5).map(lambda arguments: ["df", *arguments])


@given(commands)
def test_srun_gets_no_lone_colon_and_the_program_gets_every_word(command):
    launched = launch.as_words(["srun"], command)[1:]
    assert ":" not in launched
    is_wrapped = launched[0] == "/bin/sh"
    assert (shlex.split(launched[2])[1:] if is_wrapped else launched) == command


@given(commands)
def test_bsub_gets_words_that_a_shell_reads_back_whole_even_inside_double_quotes(command):
    if set("".join(command)) & set(";'\"$#"):
        with pytest.raises(CouldNotLook):
            launch.for_a_shell(["bsub"], command)
        return
    _, *launched = launch.for_a_shell(["bsub"], command)
    [line] = shlex.split(f'"{" ".join(launched)}"')
    assert len(launched) == len(command)
    assert shlex.split(line, comments=True) == command


@pytest.mark.parametrize("command", [["df", "/a\n#BSUB -n 99"], ["-K", "x"]])
def test_further_lines_and_options_are_not_launched(command):
    for build in (launch.as_words, launch.for_a_shell):
        with pytest.raises(CouldNotLook):
            build(["launcher"], command)


@pytest.mark.parametrize("name", ["a,b", "a b", "/etc/hosts", "-x", "n[1-9]"])
def test_a_list_or_a_file_is_no_host(name):
    with pytest.raises(CouldNotLook):
        launch.checked_place(name)


def test_sbatch_is_not_offered_with_a_colon_that_it_would_drop():
    with pytest.raises(Refused):
        read_request(["sbatch", "-J", ":", "run.sh", "other.sh"])
