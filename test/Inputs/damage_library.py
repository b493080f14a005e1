"""Writes damaged copies of a kernel library into the current folder."""

import struct
import sys
from pathlib import Path

VERSION = 2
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

# `like` is 24 bytes into the 32 of a spec_table_argument. The first input has another rank.
(entries,) = struct.unpack_from("<I", library, table + 24)
(arguments,) = struct.unpack_from("<I", library, table + entries + 8)
like_of_third = arguments + 2 * 32 + 24
Path("like-itself.so").write_bytes(with_word(like_of_third, 2))
Path("like-another-rank.so").write_bytes(with_word(like_of_third, 0))

# `num_temporaries` is 20 bytes into a spec_table_entry. Adding the inputs to this wraps around.
Path("temporaries.so").write_bytes(with_word(entries + 20, 2**32 - 1))

Path("version-0.so").write_bytes(with_word(4, 0))

# Makes the last output a temporary, and `like` the last input, which has its rank.
(num_arguments, num_inputs) = struct.unpack_from("<II", library, table + entries + 12)
temporary = bytearray(with_word(entries + 20, 1))
struct.pack_into("<I", temporary, table + arguments + num_arguments * 32 - 8, num_inputs - 1)
Path("like-temporary.so").write_bytes(temporary)

# The high word of the first size of the first input.
(dims,) = struct.unpack_from("<I", library, table + arguments + 8)
Path("huge-size.so").write_bytes(with_word(dims + 12, 2**31 - 1))

# The high word of `max_batch`, in the first variant of the last target.
(targets, num_targets) = struct.unpack_from("<II", library, table + 32)
(variants,) = struct.unpack_from("<I", library, table + targets + num_targets * 40 - 8)
Path("huge-batch.so").write_bytes(with_word(variants + 12, 2**32 - 1))
