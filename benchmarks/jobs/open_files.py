"""Opens every file of each folder that the input names."""

import os

import podreduce as mr


def sizes(_, folder):
    for name in os.listdir(folder):
        with open(f"{folder}/{name}", "rb") as file:
            yield "bytes", len(file.read())


job = mr.Job(map=sizes, reduce=sum)
