"""Lines of text from a source. A byte that does not fit the encoding spoils its own line and no other."""

import codecs
import io
import re
from collections.abc import Iterator

from streamsift.formats.source import Source
from streamsift.model import ConfigError, Dead

_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]+")
_STRAY_BYTE = re.compile("[\ud800-\udfff]")
_TAIL = "[" + bytes(range(0x80, 0xC0)).decode("cp1252", "ignore") + "]"
_UTF8_AS_1252 = re.compile(f"[ÂÃ]{_TAIL}|â[€‚]{_TAIL}|(?:[Ä-ï]{_TAIL}{{1,2}}){{2}}")
_OTHER_SCRIPT_AS_1252 = re.compile("[À-ÿ]{5}")


def is_wide(source: Source) -> bool:
    """Whether the source begins as UTF-16 does."""
    return source.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in source.head[:2]


def detect(sample: bytes) -> str:
    import chardet

    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


class Text:
    """A source in a given encoding or else the one that chardet finds.

    ASCII reads the same in all but UTF-16, so the question waits for the first other bytes, however late they come.
    """

    def __init__(self, source: Source, encoding: str | None = None) -> None:
        self._source = source
        self._is_given = encoding is not None
        self._encoding = encoding or (detect(source.head) if is_wide(source) else None)

    def chunks(self) -> Iterator[str]:
        chunks = self._source.chunks()
        decoder = None
        try:
            for chunk in chunks:
                if self._encoding is None and chunk.isascii():
                    yield chunk.decode("ascii")
                    continue
                self._encoding = self._encoding or detect(_typical_run(chunk))
                decoder = decoder or self._decoder(self._encoding)
                yield decoder.decode(chunk)
            yield decoder.decode(b"", final=True) if decoder else ""
        except UnicodeError:
            raise ConfigError(f"the file is not valid {self._encoding}, or is cut short", self._source.name) from None

    def blocks(self) -> Iterator[list[str]]:
        """Whole lines with their ends, as many at a time as have been read. Never an empty list."""
        unfinished: list[str] = []
        for chunk in self.chunks():
            # A last CR may be half of a CRLF.
            end = max(chunk.rfind("\n"), chunk.rfind("\r", 0, -1)) + 1
            if end:
                yield _lines("".join([*unfinished, chunk[:end]]))
                unfinished.clear()
            unfinished.append(chunk[end:])
        if last := _lines("".join(unfinished).removesuffix("\x1a")):
            yield last

    def fault(self, text: str) -> Dead | None:
        """Why a piece of this source cannot be trusted to say what its author wrote."""
        if text.isascii():
            return None
        if _STRAY_BYTE.search(text):
            return Dead("undecodable", f"a byte is not valid {self._encoding}, the encoding of the file")
        if self._is_given or self._encoding != "Windows-1252":
            return None
        if _UTF8_AS_1252.search(text):
            return Dead("undecodable", "this line is UTF-8, but others are Windows-1252; save the file in one encoding")
        if _OTHER_SCRIPT_AS_1252.search(text):
            return Dead("undecodable", "this line is in a code page other than Windows-1252; save the file as UTF-8")
        return None

    def raw(self, text: str) -> bytes:
        """A line for a dead letter: the very bytes if they could not be read, else its text as UTF-8."""
        text = text.rstrip("\r\n")
        return text.encode(self._encoding or "ascii", "surrogateescape") if self.fault(text) else text.encode()

    def _decoder(self, encoding: str) -> codecs.IncrementalDecoder:
        try:
            "".encode(encoding)
        except LookupError:
            raise ConfigError(f"unknown encoding '{encoding}'", self._source.name) from None
        is_multibyte = codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))
        return codecs.getincrementaldecoder(encoding)("strict" if is_multibyte else "surrogateescape")


def _typical_run(chunk: bytes) -> bytes:
    """The middling run of bytes beyond ASCII: shown all of them, chardet lets one stray byte rule out UTF-8."""
    runs: list[bytes] = sorted(_BEYOND_ASCII.findall(chunk), key=len)
    return b" " + runs[len(runs) // 2] + b" "


def _lines(text: str) -> list[str]:
    """Splits at CR, LF and CRLF only. Files that were joined together have a byte order mark at each start."""
    return io.StringIO(text.removeprefix("\ufeff").replace("\n\ufeff", "\n"), newline="").readlines()
