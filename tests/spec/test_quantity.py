import pytest

from podreduce.spec.quantity import format_bytes, to_bytes


@pytest.mark.parametrize(
    ("quantity", "size"),
    [
        (7, 7),
        ("7", 7),
        ("1k", 1000),
        ("64Mi", 64 << 20),
        ("1.5Gi", 3 << 29),
        ("500m", 1),
        (".5Ki", 512),
        ("1e3", 1000),
        ("1E", 10**18),
        ("+2.", 2),
    ],
)
def test_quantities_are_read_as_kubernetes_reads_them(quantity, size):
    assert to_bytes(quantity) == size


@pytest.mark.parametrize("quantity", ["", "64MB", "64mi", "1K", "-1", "1 Gi", "1Gi\n", True])
def test_anything_else_is_refused_with_examples(quantity):
    with pytest.raises(ValueError, match="not a quantity such as 65536, 64Mi or 1G"):
        to_bytes(quantity)


@pytest.mark.parametrize("text", ["0", "1000", "1Ki", "1536Mi", "2Gi", "3Ti"])
def test_sizes_are_written_exactly(text):
    assert format_bytes(to_bytes(text)) == text
