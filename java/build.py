"""Builds the JAR that ships in the package, or with --check fails unless it is what its source gives.

Run it with PySpark 3.5, whose classes the later ones still have. The JAR, its Java package and its catalog are named
after a hash of the source, so that two releases can share a cluster.
"""

import hashlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

SOURCES = sorted((Path(__file__).parent / "sparkops").glob("*.java"))
PACKAGE_FOLDER = Path(__file__).parent.parent / "sparkops/engine/jvm"
# Spark's jars name annotations and other jars that they do not include.
FLAGS = ["--release", "11", "-proc:none", "-encoding", "UTF-8", "-Werror", "-Xlint:all,-path,-classfile"]


def source_hash() -> str:
    return hashlib.sha256("\0".join(file.read_text("utf-8") for file in SOURCES).encode()).hexdigest()[:10]


def compiled(package: str) -> dict[str, bytes]:
    import pyspark

    if not pyspark.__version__.startswith("3.5."):
        sys.exit(f"The JAR is built against PySpark 3.5, not {pyspark.__version__}. Run `make jar`.")
    with tempfile.TemporaryDirectory() as scratch:
        renamed = [Path(scratch, file.name) for file in SOURCES]
        for file, copy in zip(SOURCES, renamed, strict=True):
            text = file.read_text("utf-8").replace("package sparkops;", f"package {package};")
            copy.write_text(text.replace("import sparkops.", f"import {package}."), "utf-8")
        jars = Path(pyspark.__file__).parent / "jars/*"
        if subprocess.run(["javac", *FLAGS, "-cp", jars, "-d", scratch, *renamed], check=False).returncode:
            sys.exit(1)
        classes = sorted(Path(scratch).rglob("*.class"))
        return {file.relative_to(scratch).as_posix(): file.read_bytes() for file in classes}


def main() -> None:
    jar = PACKAGE_FOLDER / f"sparkops_{source_hash()}.jar"
    classes = compiled(jar.stem)
    compiler = subprocess.check_output(["javac", "-version"]).strip()
    if "--check" in sys.argv:
        if list(PACKAGE_FOLDER.glob("*.jar")) != [jar]:
            sys.exit("The JAR was built from other source. Run `make jar`.")
        with zipfile.ZipFile(jar) as archive:
            shipped = {name: archive.read(name) for name in archive.namelist()}
            # Another compiler may write other bytes.
            if shipped.keys() != classes.keys() or (archive.comment == compiler and shipped != classes):
                sys.exit("The JAR does not hold what its source compiles to. Run `make jar`.")
        return
    for old in PACKAGE_FOLDER.glob("*.jar"):
        old.unlink()
    with zipfile.ZipFile(jar, "w") as archive:
        archive.comment = compiler
        for name, content in classes.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
