import io
import zipfile


def wheel_of(module, source, version="1.0", needs=(), files=()):
    """The file name and the bytes of a wheel that holds one module."""
    info, wheel = f"{module}-{version}.dist-info", io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{module}.py", source)
        for path, text in files:
            archive.writestr(path, text)
        fields = ["Metadata-Version: 2.1", f"Name: {module}", f"Version: {version}"]
        fields += [f"Requires-Dist: {each}" for each in needs]
        archive.writestr(f"{info}/METADATA", "\n".join(fields))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr(f"{info}/RECORD", f"{module}.py,,")
    return f"{module}-{version}-py3-none-any.whl", wheel.getvalue()


def write_wheel(folder, *described, **more):
    name, wheel = wheel_of(*described, **more)
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(wheel)


_PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
_BACKEND = """
def build_wheel(folder, *_, **__):
    with open(f"{{folder}}/{0}", "wb") as wheel:
        wheel.write({1!r})
    return {0!r}
"""


def write_project(folder, module, source):
    """A project that pip can build with no package index."""
    folder.mkdir()
    (folder / "pyproject.toml").write_text(_PROJECT)
    (folder / "backend.py").write_text(_BACKEND.format(*wheel_of(module, source)))
