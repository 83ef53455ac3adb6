"""The merge stage, which combines the output of several maps before the reducers fetch it.

With many maps and many reducers, each reducer would make many small requests. A merge task reads a
band, which is a range of consecutive partitions, from each of several maps. It writes one run for
each partition in the band.
"""

from collections.abc import Sequence

from podreduce.common.progress import Progress
from podreduce.shuffle.blocks import SORTED, Run, RunWriter, Sink
from podreduce.shuffle.fetch import fetch
from podreduce.shuffle.spill import MergePasses, spare_cells


def merge_bands(
    bands: Sequence[Run],
    offsets: Sequence[Sequence[int]],
    out: Sink,
    *,
    memory: int,
    spill_dir: str,
    progress: Progress,
    sorted_values: bool,
) -> list[int]:
    """Merges the bands into one run for each partition, and returns the runs' sizes.

    `offsets[n]` says where each partition of band n starts, and where the last ends. No value is
    decoded, and a key's values keep the order of the bands.
    """
    copies = fetch(bands, memory // 2, spill_dir, progress)
    passes = MergePasses(
        memory=memory // 6, spill_dir=spill_dir, progress=progress, sorted_values=sorted_values
    )
    writer, sizes = RunWriter(out, SORTED), []
    for partition in range(len(offsets[0]) - 1):
        runs = []
        for copy in copies:
            own = offsets[copy.origin]
            start, end = (copy.start + at - own[0] for at in own[partition : partition + 2])
            if start < end:
                runs.append(copy._replace(start=start, end=end))
        passes.merge(runs, spare_cells()).copy(writer.write)
        sizes.append(writer.end_run())
    return sizes
