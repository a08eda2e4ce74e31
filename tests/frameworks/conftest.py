import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "frameworks.md"


@pytest.fixture(params=["the docs", "init"])
def configure(request, site):
    """Configures the site with the TOML that the docs show under a heading, and in a second run with `init`."""

    def write(heading, folder):
        if request.param == "init":
            site.run(f"init --files {folder}")
        else:
            section = PAGE.read_text("utf-8").partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
            site.configure("\n".join(re.findall(r"```toml\n(.*?)```", section, re.DOTALL)))

    return write
