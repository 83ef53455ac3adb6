"""Numbers and times, as people read them."""

from datetime import datetime

from podreduce.scheduler.summary import format_duration


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"


def number(count: int) -> str:
    return f"{count:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rate(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else f"{count:.2g}"


def duration(seconds: float) -> str:
    return f"{round(seconds, 2):.2g}s" if seconds < 10 else format_duration(seconds)


def moment(when: float | datetime) -> str:
    """Formats a time in this machine's time zone."""
    seconds = when.timestamp() if isinstance(when, datetime) else when
    return datetime.fromtimestamp(seconds).strftime("%b %d %H:%M:%S")
