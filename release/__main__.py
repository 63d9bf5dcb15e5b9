"""Takes its settings from the environment, where make puts the variables of its command line."""

import os
import sys

from release.publish import publish
from release.settings import ReleaseError, read_settings
from webhook.sandbox.process import SandboxError

try:
    publish(read_settings(os.environ))
except (ReleaseError, SandboxError, OSError) as problem:
    sys.exit(f"make release: {problem}")
except KeyboardInterrupt:
    sys.exit(130)
