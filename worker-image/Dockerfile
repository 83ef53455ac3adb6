# The worker's image. Build it from the repository's root; the README beside this file says more.
# With --target operator, the same first stages give the operator's image.
ARG BUILD_IMAGE=docker.io/library/python:3.11-bookworm
ARG BASE_IMAGE=docker.io/library/python:3.11-slim-bookworm

FROM ${BUILD_IMAGE} AS tools
COPY constraints.txt /
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --no-compile --constraint /constraints.txt --upgrade setuptools

# These are slow to publish wheels for a new Python, and the base image has no compiler.
FROM tools AS wheels
RUN /opt/venv/bin/pip wheel --no-cache-dir --constraint /constraints.txt --wheel-dir /wheels isal lz4 zstandard

FROM tools AS build
WORKDIR /source
# The C extensions come first, so that a change to Python code does not compile them again.
COPY setup.py ./
COPY src/podreduce/common/native src/podreduce/common/native
COPY src/podreduce/shuffle/native src/podreduce/shuffle/native
COPY src/podreduce/io/formats/native src/podreduce/io/formats/native
RUN /opt/venv/bin/python setup.py build_ext
COPY . .
RUN /opt/venv/bin/pip install --no-cache-dir --no-compile --no-deps --no-build-isolation \
        --no-warn-script-location --root /package . \
    && python -m compileall -q -s /package -p / --invalidation-mode unchecked-hash /package

FROM ${BASE_IMAGE} AS base
# OpenShift chooses a user ID of its own, which has no home in /etc/passwd.
ENV HOME=/tmp PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY constraints.txt /opt/
# Both images have this layer, so a node pulls it once. Everything is compiled now, the standard
# library too: in a pod the root is read-only, and every start would compile it again.
RUN echo 'podreduce:x:65532:65532::/tmp:/bin/false' >>/etc/passwd \
    && echo 'podreduce:x:65532:' >>/etc/group \
    && python -m venv /opt/venv \
    && pip install --no-cache-dir --no-compile --constraint /opt/constraints.txt kubernetes msgspec pydantic pyyaml \
    && python -m compileall -q -j 0 -x '/tests?/' --invalidation-mode unchecked-hash \
        /opt/venv "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

FROM base AS operator
RUN pip install --no-cache-dir --constraint /opt/constraints.txt cryptography kopf prometheus-client
COPY --from=build /package /
USER 65532:65532
RUN python -c 'import podreduce_operator.__main__'
CMD ["python", "-m", "podreduce_operator"]

FROM base AS worker
RUN --mount=type=bind,from=wheels,source=/wheels,target=/wheels \
    pip install --no-cache-dir --constraint /opt/constraints.txt --find-links /wheels \
        botocore cloudpickle isal jinja2 lz4 minio packaging pyarrow rich typer zstandard \
    && rm -rf /opt/venv/lib/python*/site-packages/pyarrow/include /opt/venv/lib/python*/site-packages/pyarrow/tests
# Streaming scripts often begin with #!/usr/bin/python3, which the public Python images lack.
RUN test -e /usr/bin/python3 || ln -s "$(readlink -f /opt/venv/bin/python)" /usr/bin/python3
COPY --from=build /package /
USER 65532:65532
RUN pip check \
    && python -c 'import podreduce.shuffle.core, podreduce.io.formats.fast_paths'
CMD ["python", "-m", "podreduce.tasks"]
