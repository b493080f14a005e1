"""Gives the bytes of one token, which may be a part of a character."""

from typing import Any

from spec_kernels._commands.text.detokenizer import BYTE_TOKEN

# A byte-level vocabulary writes visible bytes as they are, and the others from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(0x100) if byte not in _VISIBLE]
_BYTES = {chr(byte): byte for byte in _VISIBLE} | {
    chr(0x100 + index): byte for index, byte in enumerate(_HIDDEN)
}


def spell(tokenizer: Any, token: int) -> bytes:
    # A tokenizer may drop the space that starts a text, so the token follows itself.
    alone, twice = (str(tokenizer.decode([token] * count)) for count in (1, 2))
    if "\ufffd" in alone:
        piece = tokenizer.convert_ids_to_tokens(token)
        if BYTE_TOKEN.fullmatch(piece):
            return bytes.fromhex(piece[3:5])
        if all(own in _BYTES for own in piece):
            return bytes(_BYTES[own] for own in piece)
    return (f" {alone}" if twice == f"{alone} {alone}" else alone).encode()
