"""Formats a change as a git binary delta, which refers to the unchanged lines by offset and never contains them.

`git apply` requires a context line after each hunk, so no text diff can change the line above a secret without it.
"""

import base64
import hashlib
import struct
import zlib
from collections.abc import Iterator
from itertools import accumulate

from codex_review.reproduction.edits import ChangedFile, has_placeholder, split_lines
from codex_review.reproduction.unified_diff import compute_replacements, format_git_header

_COPY_OPCODE = 0xFF
"""Followed by a 4-byte offset and a 3-byte length, which covers MAX_FILE_BYTES."""
_MAX_INSERT_BYTES = 127
_BYTES_PER_LINE = 26
"""A line starts with its byte count, as a letter: A for 1 and Z for 26."""


def requires_binary_patch(file: ChangedFile) -> bool:
    """Return whether a redacted line directly follows a change."""
    old_lines = split_lines(file.old_content or b"")
    return any(end < len(old_lines) and has_placeholder(old_lines[end]) for _, end, _ in compute_replacements(file))


def format_binary_patch(file: ChangedFile, unredacted_content: bytes, object_format: str) -> bytes:
    """Return the patch for `unredacted_content`, which has the same line count as `file.old_content`."""
    offsets = [0, *accumulate(map(len, split_lines(unredacted_content)))]
    instructions, new_content, offset = b"", b"", 0
    for start, end, lines in (*compute_replacements(file), (-1, -1, ())):
        kept_bytes, added_bytes = unredacted_content[offset : offsets[start]], b"".join(lines)
        if kept_bytes:
            instructions += struct.pack("<BI", _COPY_OPCODE, offset) + len(kept_bytes).to_bytes(3, "little")
        instructions += b"".join(bytes([len(chunk)]) + chunk for chunk in _split_bytes(added_bytes, _MAX_INSERT_BYTES))
        new_content += kept_bytes + added_bytes
        offset = offsets[end]
    delta = _encode_size(len(unredacted_content)) + _encode_size(len(new_content)) + instructions
    blob_ids = (_compute_blob_id(content, object_format) for content in (unredacted_content, new_content))
    data_lines = (
        b"%c%s\n" % (ord("A") + len(chunk) - 1, base64.b85encode(chunk, pad=True))
        for chunk in _split_bytes(zlib.compress(delta), _BYTES_PER_LINE)
    )
    header = b"index %s\nGIT binary patch\ndelta %d\n" % (b"..".join(blob_ids), len(delta))
    return b"".join([format_git_header(file.path), header, *data_lines, b"\n"])


def _split_bytes(data: bytes, length: int) -> Iterator[bytes]:
    return (data[offset : offset + length] for offset in range(0, len(data), length))


def _encode_size(size: int) -> bytes:
    """Encode `size` as a little-endian base-128 integer."""
    return bytes([size]) if size < 0x80 else bytes([0x80 | size & 0x7F]) + _encode_size(size >> 7)


def _compute_blob_id(content: bytes, object_format: str) -> bytes:
    return hashlib.new(object_format, b"blob %d\0%s" % (len(content), content)).hexdigest().encode()
