name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: The tag is the package's version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" pyproject.toml

  wheels:
    needs: [test, version]
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: pipx run cibuildwheel --output-dir dist
        env:
          CIBW_BUILD: cp311-* cp312-* cp313-* cp314-* cp315-*
          CIBW_SKIP: "*-musllinux_*"
          CIBW_TEST_COMMAND: python -c "import podreduce.shuffle.core, podreduce.io.formats.fast_paths"
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: dist

  images:
    needs: [test, version]
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14", "3.15"]
    permissions:
      contents: read
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      PYTHON: ${{ matrix.python }}
    steps:
      - uses: actions/checkout@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - name: Build and push both images, for amd64 and arm64
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for target in operator worker; do
            image="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/podreduce-$target:${GITHUB_REF_NAME#v}"
            tags=(--tag "$image-py$PYTHON")
            if [[ $PYTHON == 3.11 ]]; then tags+=(--tag "$image"); fi
            docker buildx build --push --platform linux/amd64,linux/arm64 --target "$target" "${tags[@]}" \
              --file worker-image/Dockerfile \
              --build-arg "BUILD_IMAGE=python:$PYTHON-bookworm" \
              --build-arg "BASE_IMAGE=python:$PYTHON-slim-bookworm" .
          done

  publish:
    needs: [wheels, images]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Build the source distribution
        run: pipx run build --sdist
      - name: Package the chart, pointing at the images
        run: |
          sed -i "s|repository: localhost/|repository: ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/|" charts/podreduce/values.yaml
          helm package charts/podreduce --destination dist
      - name: Make the release
        run: gh release create "$GITHUB_REF_NAME" dist/* --generate-notes --verify-tag
