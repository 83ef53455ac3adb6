"""The functions of `jobs/`, in the one-argument form that the peers call."""


def words(line):
    for word in line.split():
        yield word, 1


def split(line):
    return line[:10], line[10:]


def click(line):
    user, time, page = line.split("\t")
    return user, (int(time), page)


def summary(clicks):
    sessions, last = 0, -1e9
    for time, page in sorted(clicks):  # noqa: B007
        sessions += time - last > 1800
        last = time
    return f"{sessions} {page}"


def as_line(pair):
    return f"{pair[0]}\t{pair[1]}"
