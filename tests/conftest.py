from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real strain, simulated LISA data and reference values beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip(f"needs the reference data in {folder}")
    return folder
