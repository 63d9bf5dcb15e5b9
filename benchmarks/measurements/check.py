"""How long `gangkeeper check -o json` takes, from start to exit, on YAML files of one two-role JobSet each."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import orjson
import yaml

from benchmarks import manifests
from benchmarks.cluster import require_admitted
from benchmarks.figures import Figure, InvalidMeasurement, Row, at_most, below, interleaved
from webhook.sandbox.process import Command, run


def measure(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(prefix="gangkeeper-benchmark-") as temporary:
        state = Path(temporary, "state.yaml")
        state.write_text(yaml.safe_dump_all(manifests.platform()))
        # An installed program has its bytecode. The first round writes it, even under PYTHONDONTWRITEBYTECODE.
        python = [sys.executable, "-E", "-X", f"pycache_prefix={Path(temporary, 'bytecode')}"]

        def checking(count: int) -> Callable[[], float]:
            return partial(_check, python, _write(Path(temporary, str(count)), count), count, state)

        def import_yaml() -> float:
            return _timed([*python, "-c", "import yaml"])[0]

        many = interleaved({count: checking(count) for count in (100, 1000)}, 2 if quick else 5)
        one = interleaved({"check": checking(1), "import": import_yaml}, 5 if quick else 21)
    yield Row("`check`, 1,000 manifests", Figure(many[1000], "ms"), at_most(12), "100", Figure(many[100], "ms"))
    yield Row("`check`, one file", Figure(one["check"], "ms"), below(4), "`import yaml`", Figure(one["import"], "ms"))


def _write(folder: Path, count: int) -> Path:
    folder.mkdir()
    # Through JSON, so that shared lists are written out as a person would, and not as YAML aliases.
    jobset = orjson.loads(orjson.dumps(manifests.jobset("NUMBERED", manifests.GOVERNED, roles=2)))
    text = yaml.safe_dump(jobset, sort_keys=False)
    for index in range(count):
        (folder / f"{index}.yaml").write_text(text.replace("NUMBERED", f"decoder-{index}"))
    return folder if count > 1 else folder / "0.yaml"


def _check(python: Command, path: Path, count: int, state: Path) -> float:
    milliseconds, output = _timed([*python, "-m", "webhook", "check", path, f"--state={state}", "--output=json"])
    results = orjson.loads(output)["results"]
    if len(results) != count:
        raise InvalidMeasurement(f"check gave {len(results)} results for {count} manifests")
    for result in results:
        require_admitted(result["object"])
    return milliseconds


def _timed(command: Command) -> tuple[float, str]:
    started = time.perf_counter()
    output = run(command).stdout
    return 1000 * (time.perf_counter() - started), output
