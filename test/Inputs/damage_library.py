"""Writes damaged copies of a kernel library into the current folder."""

import struct
import sys
from pathlib import Path

VERSION = 3
SEAL_SIZE = 16

# Without its seal, a library has only the table's own checks.
library = Path(sys.argv[1]).read_bytes()[:-SEAL_SIZE]
table = library.index(b"SPEC" + struct.pack("<I", VERSION))


def with_word(offset, value):
    return library[: table + offset] + struct.pack("<I", value) + library[table + offset + 4 :]


Path("truncated.so").write_bytes(library[: len(library) // 2])
Path("future.so").write_bytes(with_word(4, VERSION + 1))
# The offset of the entry points.
Path("damaged.so").write_bytes(with_word(24, 2**31))


def read_word(offset):
    return struct.unpack_from("<I", library, table + offset)[0]


# `like` is 8 bytes into the 16 of a spec_table_parameter. The first has another rank.
like_of_third = read_word(read_word(32)) + 2 * 16 + 8
Path("like-itself.so").write_bytes(with_word(like_of_third, 2))
Path("like-another-rank.so").write_bytes(with_word(like_of_third, 0))

# `num_inputs` is 56 bytes into a spec_table_entry.
entry = read_word(24)
Path("inputs.so").write_bytes(with_word(entry + 56, 2**32 - 1))

Path("version-0.so").write_bytes(with_word(4, 0))

# `list_length` is 20 bytes into a spec_table_argument.
argument = read_word(entry + 16)
Path("long-list.so").write_bytes(with_word(argument + 20, 2**32 - 1))

# The high word of the first size of the first input.
Path("huge-size.so").write_bytes(with_word(read_word(argument + 8) + 4, 2**31 - 1))

# `max_count`, in the first variant of the last target.
variants = read_word(read_word(40) + read_word(44) * 48 - 16)
Path("huge-batch.so").write_bytes(with_word(variants + 4, 2**32 - 1))
