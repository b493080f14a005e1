"""A small tokenizer of each kind that decodes in its own way."""

import base64
import json

import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

# Cleaning up spaces rewrites the text around these.
WORDS = ["a", "n", "t", "s", "re", "v", "e", "'", ".", ",", "n't", "'ve", "é", "漢"]
_SPECIAL = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}


def _wrap(model, decoder, pre_tokenizer):
    core = Tokenizer(model)
    core.decoder, core.pre_tokenizer = decoder, pre_tokenizer
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, **_SPECIAL)


def _number(pieces):
    return {piece: index for index, piece in enumerate([*_SPECIAL.values(), *pieces])}


def make_byte_fallback(bytes_=range(256)):
    """As Llama 2's, which also drops the space that a text starts with."""
    pieces = [*(f"<0x{byte:02X}>" for byte in bytes_), "▁", *WORDS, *(f"▁{w}" for w in WORDS)]
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    return _wrap(
        models.BPE(_number(pieces), [], unk_token="<unk>", byte_fallback=True),
        decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)]),
        pre_tokenizers.Metaspace(),
    )


def make_byte_level():
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    # Some tokens start or end inside a character.
    [(spelt, _)] = splitter.pre_tokenize_str("漢字 é😀 n'")
    pairs = [spelt[start : start + 2] for start in range(len(spelt) - 1)]
    pieces = dict.fromkeys([*sorted(splitter.alphabet()), *pairs])
    return _wrap(models.BPE(_number(pieces), []), decoders.ByteLevel(), splitter)


def make_word_piece():
    model = models.WordPiece(_number([*WORDS, *(f"##{w}" for w in WORDS)]), unk_token="<unk>")
    return _wrap(model, decoders.WordPiece(), pre_tokenizers.Whitespace())


def make_unigram():
    pieces = _number(["▁", *WORDS, *(f"▁{word}" for word in WORDS)])
    model = models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0)
    return _wrap(model, decoders.Metaspace(), pre_tokenizers.Metaspace())


def save_tekken(folder):
    """Mistral's own format, with 100 special tokens and the bytes."""
    vocabulary = [
        {"rank": byte, "token_bytes": base64.b64encode(bytes([byte])).decode(), "token_str": None}
        for byte in range(256)
    ]
    config = {
        "pattern": r"\S+|\s+",
        "num_vocab_tokens": 256,
        "default_vocab_size": 356,
        "default_num_special_tokens": 100,
        "version": "v3",
    }
    (folder / "tekken.json").write_text(json.dumps({"config": config, "vocab": vocabulary}))
