"""Where the chart and the examples are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

CHART = _ROOT / "charts" / "gangkeeper"
EXAMPLES = _ROOT / "examples"
