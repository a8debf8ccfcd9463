"""Packs the current folder into the wheel that is named, and adds its list of contents."""

import base64
import hashlib
import sys
import zipfile
from pathlib import Path


def entry(file: Path) -> str:
    content = file.read_bytes()
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
    return f"{file},sha256={digest.decode()},{len(content)}\n"


def pack(wheel: str) -> None:
    files = sorted(path for path in Path().rglob("*") if path.is_file())
    record = next(Path().glob("*.dist-info")) / "RECORD"
    record.write_text("".join(map(entry, files)) + f"{record},,\n")
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in [*files, record]:
            archive.write(file)


if __name__ == "__main__":
    pack(sys.argv[1])
