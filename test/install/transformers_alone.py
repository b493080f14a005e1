"""Prints what transformers gives, with none of our code.

transformers_alone.py SCRIPT               runs a script, with transformers in place of spec_kernels
transformers_alone.py MODEL PROMPT COUNT   continues a prompt
"""

import runpy
import sys
from types import SimpleNamespace

from transformers import AutoModelForCausalLM, AutoTokenizer


def generate(model, *inputs, draft=None, depth=None, **options):
    return model.generate(*inputs, **options, return_dict_in_generate=True)


if len(sys.argv) == 2:
    load = AutoModelForCausalLM.from_pretrained
    sys.modules["spec_kernels"] = SimpleNamespace(load=load, generate=generate)
    runpy.run_path(sys.argv[1])
else:
    name, text, count = sys.argv[1:]
    tokenizer = AutoTokenizer.from_pretrained(name)
    prompt = tokenizer(text, return_tensors="pt")
    model = AutoModelForCausalLM.from_pretrained(name)
    [tokens] = model.generate(**prompt, max_new_tokens=int(count))
    print(tokenizer.decode(tokens[prompt.input_ids.shape[1] :], skip_special_tokens=True))
