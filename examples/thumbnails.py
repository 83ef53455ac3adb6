"""Make a thumbnail of each image in a folder, with the same folders inside.

podreduce run examples/thumbnails.py -i photos --format bytes --param root=photos \
    -o thumbnails --output-format files

On a cluster, add `--requirement pillow`.
"""

import io
from pathlib import PurePosixPath

from PIL import Image, ImageOps, UnidentifiedImageError

import podreduce as mr


def thumbnail(path, data):
    try:
        image = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        mr.count("no image")
        return
    side = int(mr.params.get("side", 128))
    image = ImageOps.exif_transpose(image).convert("RGB")
    image.thumbnail((side, side))
    image.save(small := io.BytesIO(), "JPEG")
    # The old extension stays, so that a.png and a.jpg get different names.
    yield f"{PurePosixPath(path).relative_to(mr.params['root'])}.jpg", small.getvalue()


job = mr.Job(map=thumbnail)
