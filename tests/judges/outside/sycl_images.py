"""Unpacks the SPIR-V that DPC++ left in a library, or in a wheel's: `sycl_images.py FILE FOLDER`.

FOLDER gets `NUMBER.spv` for each distinct module that has a kernel, and `index`, with a line for
each kernel: its module's number, its name, and that name demangled, with tabs between them.
"""

import ctypes
import struct
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from hashlib import sha1
from pathlib import Path

SPIRV_MAGIC = struct.pack("<I", 0x07230203)
ZSTD_MAGIC = struct.pack("<I", 0xFD2FB528)
OP_ENTRY_POINT, OP_FUNCTION = 15, 54

zstd = ctypes.CDLL("libzstd.so.1")
zstd.ZSTD_getFrameContentSize.restype = ctypes.c_uint64


def decompressed(frame: bytes) -> bytes:
    out = ctypes.create_string_buffer(zstd.ZSTD_getFrameContentSize(frame, len(frame)))
    zstd.ZSTD_decompress(out, len(out), frame, len(frame))
    return out.raw


def images(elf: bytes) -> Iterator[bytes]:
    """`.tgtimg` lists each image's address and size. The loader relocates the addresses."""
    (table,), (count, names) = struct.unpack_from("<Q", elf, 40), struct.unpack_from("<HH", elf, 60)
    headers = [struct.unpack_from("<IIQQQQ", elf, table + 64 * index) for index in range(count)]
    sections: dict[bytes, tuple[int, bytes]] = {}
    for name, _, _, address, offset, size in headers:
        start = headers[names][4] + name
        sections[elf[start : elf.index(0, start)]] = address, elf[offset : offset + size]
    if b".tgtimg" not in sections:
        return
    relocations = struct.iter_unpack("<QQQ", sections[b".rela.dyn"][1])
    relocated = {place: addend for place, _, addend in relocations}
    base, bundle = sections[b"__CLANG_OFFLOAD_BUNDLE__sycl-spir64"]
    place, entries = sections[b".tgtimg"]
    for index, (_, size) in enumerate(struct.iter_unpack("<QQ", entries)):
        start = relocated[place + 16 * index] - base
        image = bundle[start : start + size]
        yield decompressed(image) if image.startswith(ZSTD_MAGIC) else image


def kernels(module: bytes) -> Iterator[str]:
    at = 20
    while at < len(module):
        opcode, words = struct.unpack_from("<HH", module, at)
        if opcode == OP_FUNCTION:
            return
        if opcode == OP_ENTRY_POINT:
            yield module[at + 12 : module.index(0, at + 12)].decode()
        at += 4 * words


def libraries(path: Path) -> Iterator[bytes]:
    if path.suffix != ".whl":
        yield path.read_bytes()
        return
    wheel = zipfile.ZipFile(path)
    yield from (wheel.read(name) for name in sorted(wheel.namelist()) if name.endswith(".so"))


folder = Path(sys.argv[2])
folder.mkdir()
seen: set[bytes] = set()
found: list[tuple[int, str]] = []
for library in libraries(Path(sys.argv[1])):
    for module in images(library):
        digest = sha1(module).digest()
        if module.startswith(SPIRV_MAGIC) and digest not in seen and (names := list(kernels(module))):
            found += [(len(seen), name) for name in names]
            (folder / f"{len(seen)}.spv").write_bytes(module)
            seen.add(digest)
mangled = "\n".join(name for _, name in found)
plain = subprocess.check_output(["c++filt", "--no-recurse-limit"], input=mangled, text=True)
lines = (f"{number}\t{name}\t{text}\n" for (number, name), text in zip(found, plain.split("\n")))
(folder / "index").write_text("".join(lines))
