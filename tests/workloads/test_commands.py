"""What counts as only printing a value, and what a launcher's flags show."""

import pytest

from tests.manifests import container
from webhook.workloads import commands

USES = [
    "X=$(echo @)",
    "X=$(cd /; echo @)",
    "X=`echo @`",
    "read X < <(echo @)",
    "echo @ | xargs fit",
    "echo @ | tee /tmp/rank",
    "echo @ > /tmp/rank",
    "echo @ > /dev/shm/rank",
    'echo "export SHARD=@" >> ~/.bashrc',
    "printf -v SHARD %d @",
    'echo "loss: $(fit --seed @)"',
    "fit --echo --seed @",
    "/opt/echo/fit @",
    "sh -c 'echo hi' && fit @ 'a'",
    r"echo it\'s; fit @ 'a'",
    "echo hi || fit @",
]
PRINTS = [
    "echo @; fit",
    "cd /; echo a; echo @ && fit",
    'echo "a; b | c > @" || true',
    r'echo "a \"; @"',
    'echo "$(date +%s) @"',
    "echo $(JOB_COMPLETION_INDEX) $((@ + 1))",
    "echo a \\\n  @",
    "echo @ >&2",
    'echo @ > "/dev/stderr"',
    "echo @ >> /logs/run.txt 2>&1",
    "echo @ | tee -a run.log",
    "if true; then printf %s @; fi",
    'bash -c "echo @; fit"',
    "  # fit --seed @\nfit",
]


@pytest.mark.parametrize("script", [*USES, *PRINTS])
def test_an_index_is_used_if_a_program_can_read_what_is_printed(script):
    args = [script.replace("@", "$JOB_COMPLETION_INDEX")]
    assert commands.reads_index(container(command=["sh", "-c"], args=args)) == (script in USES)


@pytest.mark.parametrize("rest", ["\n# torchrun --nnodes=2:8 fit.py", '; echo "try --nnodes=2:8"'])
def test_a_flag_in_a_comment_or_a_message_is_not_the_launchers(rest):
    assert commands.nnodes_of(container(args=[f"torchrun --nnodes=8 fit.py{rest}"])) == "8"


def test_flags_in_a_variable_show_a_rendezvous():
    env = [{"name": "FLAGS", "value": "--node_rank=$(JOB_COMPLETION_INDEX)"}]
    assert commands.has_rendezvous(container(args=["torchrun $FLAGS fit.py"], env=env))
