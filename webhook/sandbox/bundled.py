"""The paths of the chart and the examples. A wheel has them inside the package, and a checkout has them beside it."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

CHART = _ROOT / "charts" / "gangkeeper"
EXAMPLES = _ROOT / "examples"
