import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def readme_commands(first_word):
    (found,) = [block for block in blocks("README.md", "sh") if block.startswith(first_word)]
    return found
