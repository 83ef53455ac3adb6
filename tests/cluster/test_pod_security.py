"""Pod Security Admission. This runs alone, because it would refuse other tests' own pods."""

import pytest

from tests.cluster.jobs import TEXTS, word_count
from tests.support.cluster import kubectl

pytestmark = pytest.mark.cluster


def test_pods_pass_the_restricted_level_and_hold_no_api_token(cluster):
    probe = "assert os.getuid() == 65532 and not os.path.exists('/var/run/secrets/kubernetes.io')"
    level = "pod-security.kubernetes.io/enforce"
    kubectl("label", "--overwrite", "namespace/default", f"{level}=restricted")
    try:
        cluster.submit("restricted", texts=TEXTS[:1], code=word_count(probe)).check_counts()
    finally:
        kubectl("label", "namespace/default", f"{level}-")
