"""A tiny chat model, as a checkpoint and as exports."""

import os
import subprocess
import sys

from random_models import make_model
from small_tokenizers import make_byte_level
from spec_kernels import _native
from spec_kernels.__main__ import main

THIS_CPU = _native.device_target(0, 0)
TEMPLATE = """{{ bos_token }}{% for m in messages %}
{% if m.content == 'refuse' %}{{ raise_exception('not that') }}{% endif %}
{{ m.role }}: {% generation %}{{ m.content | tojson }}{% endgeneration %}

{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"""
WITHOUT_TORCH = """
import sys
sys.modules.update(torch=None, transformers=None)
from spec_kernels.__main__ import main
sys.exit(main(sys.argv[1:]))
"""


def save_chat_model(folder, seed=0):
    tokenizer = make_byte_level()
    tokenizer.chat_template = TEMPLATE
    tokenizer.save_pretrained(folder)
    model = make_model("Llama", seed, vocab_size=len(tokenizer), max_position_embeddings=1 << 15)
    model.generation_config.eos_token_id = tokenizer.eos_token_id
    model.save_pretrained(folder)
    return folder


def export(checkpoint, folder, *options, target=THIS_CPU):
    assert main(["export", str(checkpoint), "-o", str(folder), "--target", target, *options]) == 0
    return folder


def run_without_torch(*arguments, **options):
    """The compiler is forbidden too."""
    environment = os.environ | {
        "SPEC_KERNELS_FORBID_COMPILING": "1",
        "SPEC_KERNELS_CACHE": "/nowhere",
    }
    command = [sys.executable, "-c", WITHOUT_TORCH, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, **options)
