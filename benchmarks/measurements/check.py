"""What `gangkeeper check` costs, from start to exit, on YAML files of one two-role JobSet each."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import orjson
import yaml

from benchmarks import manifests
from benchmarks.cluster import require_admitted
from benchmarks.figures import Figure, InvalidMeasurement, Row, at_most, below, interleaved
from benchmarks.usage import installed_python, run_for_cpu
from webhook.sandbox.process import Command, run

_BASELINE = "e5381f1"  # The release that the target was set against. It does not move on with later releases.
_MANY, _FEW = 1000, 100
_ROOT = Path(__file__).parents[2]


def measure(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(prefix="gangkeeper-benchmark-") as temporary:
        folder = Path(temporary)
        (state := folder / "state.yaml").write_text(yaml.safe_dump_all(manifests.platform()))
        python = installed_python(folder)
        check = [*python, "-m", "webhook", "check", f"--state={state}"]
        files = {count: _write(folder / str(count), count) for count in (1, _FEW, _MANY)}
        sources = {"ours": _ROOT} | ({_BASELINE: source} if (source := _extract_baseline(folder / _BASELINE)) else {})

        trials = {
            (name, trial): partial(trial, [*check, files[_MANY]], _MANY, source)
            for name, source in sources.items()
            for trial in (_as_json, _as_table)
        }
        few = partial(_as_json, [*check, files[_FEW]], _FEW, _ROOT)
        many = {
            key: Figure(samples, "s") for key, samples in interleaved(trials | {"few": few}, 1 if quick else 3).items()
        }
        commands = {"check": [*check, files[1], "--output=json"], "import": [*python, "-c", "import yaml"]}
        one = interleaved({name: partial(_time, command) for name, command in commands.items()}, 5 if quick else 21)
    for output, trial in (("JSON", _as_json), ("table", _as_table)):
        what = f"`check` CPU, {_MANY:,} manifests, {output}"
        yield Row(what, many["ours", trial], at_most(0.5), f"release {_BASELINE}", many.get((_BASELINE, trial)))
    yield Row(f"`check` CPU, {_MANY:,} manifests, JSON", many["ours", _as_json], at_most(12), str(_FEW), many["few"])
    yield Row("`check`, one file", Figure(one["check"], "ms"), below(4), "`import yaml`", Figure(one["import"], "ms"))


def _extract_baseline(folder: Path) -> Path | None:
    """Return None if the release is not in the history, as in a shallow clone or a source archive."""
    try:
        archive = subprocess.run(["git", "-C", _ROOT, "archive", _BASELINE, "webhook"], capture_output=True, check=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        return None
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def _write(folder: Path, count: int) -> Path:
    folder.mkdir()
    # Through JSON, so that shared lists are written out as a person would, and not as YAML aliases.
    jobset = manifests.as_one_run(manifests.jobset("NUMBERED", manifests.GOVERNED, roles=2), "NUMBERED")
    jobset = orjson.loads(orjson.dumps(jobset))
    text = yaml.safe_dump(jobset, sort_keys=False)
    for index in range(count):
        (folder / f"{index}.yaml").write_text(text.replace("NUMBERED", f"decoder-{index}"))
    return folder if count > 1 else folder / "0.yaml"


def _as_json(command: Command, count: int, source: Path) -> float:
    """`python -m` takes the package in the current folder before the one that is installed."""
    seconds, output = run_for_cpu([*command, "--output=json"], source)
    results = orjson.loads(output)["results"]
    if len(results) != count:
        raise InvalidMeasurement(f"check gave {len(results)} results for {count} manifests")
    for result in results:
        require_admitted(result["object"])
    return seconds


def _as_table(command: Command, count: int, source: Path) -> float:
    seconds, output = run_for_cpu(command, source)
    if not output.endswith(f"\n{count} allowed, 0 refused, 0 warnings.\n".encode()):
        raise InvalidMeasurement(f"check did not allow all {count} manifests without a warning")
    return seconds


def _time(command: Command) -> float:
    started = time.perf_counter()
    run(command)
    return 1000 * (time.perf_counter() - started)
