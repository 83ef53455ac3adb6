"""The functions that every system calls for each row of the table workloads."""

import hashlib

VAT_PERCENT = {"DE": 19, "FR": 20, "GB": 20, "JP": 10, "SE": 25}


def revenue(country, quantity, price):
    quantity = int(quantity)
    cents = round(float(price) * 100) * quantity
    if quantity >= 5:
        cents -= cents // 10
    return cents + cents * VAT_PERCENT.get(country, 0) // 100


def engagement(device, url, milliseconds):
    section = url.split("/")[3]
    if section in ("login", "help") or milliseconds < 500:
        return 0
    return min(milliseconds, 60_000) * (2 if device.startswith("phone") else 1)


def fingerprint(text):
    """None for a document that is not worth keeping."""
    words = text.lower().split()
    if len(words) < 150 or len(set(words)) < len(words) / 3:
        return None
    return hashlib.md5(" ".join(words).encode()).hexdigest()


def domain(email):
    return email.rpartition("@")[2].lower()
