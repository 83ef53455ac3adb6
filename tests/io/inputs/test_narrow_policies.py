"""Inputs in a bucket whose policy allows little, as Amazon S3 answers under one."""

from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from podreduce.errors import Denied
from podreduce.io.inputs.listing import list_files
from podreduce.io.inputs.lookups import look_up
from podreduce.storage import Router
from tests.support.loopback import Answer, serving

KEYS = [f"logs/{number:03}.txt" for number in range(100)]


def store_that_lists(allowed):
    def answer(request):
        url = urlsplit(request.path)
        key, prefix = unquote(url.path)[3:], parse_qs(url.query).get("prefix", [""])[0]
        if key in KEYS:
            return Answer(200, b"x", {"ETag": '"1"'})
        if not (key or prefix).startswith(allowed):
            return Answer(403, b"<Error><Code>AccessDenied</Code></Error>")
        if key:
            return Answer(404, b"<Error><Code>NoSuchKey</Code></Error>")
        listed = "".join(
            f'<Contents><Key>{each}</Key><Size>1</Size><ETag>"1"</ETag></Contents>'
            for each in KEYS
            if each.startswith(prefix)
        )
        return Answer(200, f"<ListBucketResult>{listed}</ListBucketResult>".encode())

    return serving(answer)


def router(url):
    return Router({"AWS_ENDPOINT_URL": url, "AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "s"})


@pytest.mark.parametrize("path", ["logs", "logs/", "logs/*.txt"])
def test_a_folder_is_read_under_a_policy_for_its_prefix(path):
    with store_that_lists("logs/") as url:
        assert len(list_files(router(url), f"s3://b/{path}")) == len(KEYS)
        with pytest.raises(Denied, match="s3://b/other: AccessDenied"):
            list_files(router(url), "s3://b/other")


def test_many_named_files_need_no_right_to_list():
    urls = [f"s3://b/{key}" for key in KEYS]
    with store_that_lists("nothing") as url:
        assert [entry.url for entry in look_up(router(url), urls, may_guess=False)] == urls
