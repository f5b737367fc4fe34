"""Gzip as a stream, with the place where a damaged file stops making sense."""

import zlib
from collections.abc import Iterable, Iterator

_GZIP = zlib.MAX_WBITS | 16
_CHUNK_BYTES = 1 << 20


class BrokenGzip(ValueError):
    pass


def gunzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    member = None
    lines = 0
    for data in chunks:
        while data:
            member = member or zlib.decompressobj(_GZIP)
            try:
                content = member.decompress(data, _CHUNK_BYTES)
            except zlib.error as error:
                raise BrokenGzip(f"it is not gzip, or is damaged after line {lines:,}") from error
            lines += content.count(b"\n")
            yield content
            data = member.unconsumed_tail
            if member.eof:
                data, member = member.unused_data.lstrip(b"\0"), None
    if member is not None:
        raise BrokenGzip(f"the gzip file is cut short after line {lines:,}")
