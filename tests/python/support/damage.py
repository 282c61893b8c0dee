"""What can happen to a file."""

import os


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "halve": lambda path: os.truncate(path, path.stat().st_size // 2),
    "flip": flip_a_bit,
    "delete": os.unlink,
    "outdate": lambda path: path.write_bytes(path.read_bytes().replace(b"code 1", b"code 0", 1)),
    "pipe": lambda path: (path.unlink(), os.mkfifo(path)),
}
