"""Files that only their owner may read."""

import subprocess
import sys
from pathlib import Path


def make_private(path: Path) -> None:
    """Call it before a secret goes in. On Windows a file's mode only says whether it can be written."""
    path.chmod(0o600)
    if sys.platform == "win32":
        command = ["icacls", str(path), "/inheritance:r", "/grant:r", f"{_windows_user()}:F"]
        if (done := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
            raise PermissionError(f"icacls cannot make {path} private: {done.stderr.strip()}")


def _windows_user() -> str:
    """With its domain. A service's account has another name in the environment."""
    return subprocess.run(["whoami"], capture_output=True, text=True, check=True).stdout.strip()
