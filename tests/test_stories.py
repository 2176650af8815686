"""Each story in tests/stories/cases, on a kernel of its own."""

from pathlib import Path

import pytest
import run_cases
import yaml

FILES = sorted(Path(run_cases.HERE, "cases").glob("*.yaml"))
STORIES = {f"{file.stem}-{story['name']}": story for file in FILES for story in yaml.safe_load(file.read_text("utf-8"))}


@pytest.mark.slow
@pytest.mark.parametrize("name", STORIES)
def test_story_holds(name):
    assert run_cases.run(STORIES[name], run_cases.Live)
