"""k-means on a CSV with the columns x and y, until no centre moves. It starts at the first points.

podreduce run examples/kmeans.py -i points.csv -o centres --param k=3
"""

import math

import podreduce as mr


def point(path, row):
    yield None, (float(row["x"]), float(row["y"]))


def first_centres(number, pair):
    if number < int(mr.params["k"]):
        yield number, pair[1]


def nearest(_, point):
    centres = mr.side["centres"]
    yield min(centres, key=lambda number: (math.dist(point, centres[number]), number)), point


def move(number, mean):
    centre = mean["x"], mean["y"]
    # Means are exact, so a centre that keeps its points stays exactly where it is.
    mr.count("moved", centre != mr.side["centres"][number])
    yield number, centre


def one_round(centres):
    side = {"centres": centres}
    means = {"x": mr.agg.mean(0), "y": mr.agg.mean(1)}
    return points.then(map=nearest, reduce=means, side=side).then(map=move, side=side)


points = mr.Job(map=point, name="points")
start = points.numbered().then(map=first_centres)
job = start.repeat(one_round, until_zero="moved", at_most=100, name="centres")
