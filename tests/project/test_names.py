import re
from collections import Counter

from tests.support.cluster import ROOT


def test_no_two_public_classes_share_a_name():
    sources = [*ROOT.glob("src/**/*.py"), *ROOT.glob("operator/**/*.py")]
    found = (re.findall(r"^class ([A-Z]\w*)", path.read_text(), re.MULTILINE) for path in sources)
    counts = Counter(name for names in found for name in names)
    assert "Job" in counts and [name for name, count in counts.items() if count > 1] == []
