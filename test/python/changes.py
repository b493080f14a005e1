"""Ways in which users change a Llama. Each takes the model and pytest's `monkeypatch`."""

import copy

import torch
import transformers
from torch.nn.modules import module as modules
from torch.nn.utils import parametrize
from transformers.cache_utils import DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.models.llama import modeling_llama as llama

STEERING = torch.randn(64, generator=torch.Generator().manual_seed(0))


def hook(name, change):
    def register(model, _):
        model.get_submodule(name).register_forward_hook(lambda module, inputs, y: change(y))

    return register


def patch(owner, name, wrap):
    return lambda _, monkeypatch: monkeypatch.setattr(owner, name, wrap(getattr(owner, name)))


def edit(change):
    return lambda model, _: change(model.model.layers[0])


def negated(function):
    return lambda *arguments: -function(*arguments)


def steer_the_last(y):
    y[:, -1] += STEERING


def steer_the_first_sequence(y):
    y[0] += STEERING


def steer_later(model, _):
    calls = []

    def steer(y):
        if y.shape[1] == 1:
            calls.append(None)
        return y + STEERING * (len(calls) % 11 > 5)

    hook("model.layers.0", steer)(model, None)


class Alternating(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return x.relu() if self.calls // 6 % 2 else torch.nn.functional.silu(x)


def halve_values(update):
    return lambda self, keys, values, *rest, **more: update(self, keys, values / 2, *rest, **more)


def count_on_the_module(module, inputs, y):
    module._calls = getattr(module, "_calls", 0) + 1
    return y + STEERING * (module._calls % 12 > 6)


def repeat_a_layer(model, _):
    model.model.layers.append(model.model.layers[1])
    model.config.num_hidden_layers = 3


def wrap_forward(layer):
    layer.mlp.up_proj.forward = negated(layer.mlp.up_proj.forward)


def hook_every_module(model, monkeypatch):
    def negate(module, inputs, y):
        return -y if module is model.model.layers[0].self_attn.v_proj else None

    monkeypatch.setitem(modules._global_forward_hooks, id(model), negate)


def triple_queries(module, queries, *arguments, **options):
    return sdpa_attention_forward(module, 3 * queries, *arguments, **options)


def register_attention(name):
    def register(model, monkeypatch):
        masks = transformers.AttentionMaskInterface._global_mapping
        monkeypatch.setitem(transformers.AttentionInterface._global_mapping, name, triple_queries)
        monkeypatch.setitem(masks, name, masks["sdpa"])
        model.set_attn_implementation(name)

    return register


class Negation(torch.nn.Module):
    def forward(self, weight):
        return -weight


def swap_keys_and_values(layer):
    attention = layer.self_attn
    attention.k_proj, attention.v_proj = attention.v_proj, attention.k_proj


def slip_a_weight_in(layer):
    """As the `accelerate` package does."""
    own = layer.self_attn.q_proj
    own._parameters["weight"] = torch.nn.Parameter(-own.weight, requires_grad=False)


def give_bias(layer):
    layer.mlp.down_proj.bias = torch.nn.Parameter(STEERING.clone())


def delete_layer(index, renumbers):
    def delete(model, _):
        del model.model.layers[index]
        if renumbers:
            model.model.layers[0].self_attn.layer_idx = 0

    return delete


def negate_inputs(model, _):
    usual = model.prepare_inputs_for_generation

    def prepare(ids, **inputs):
        return usual(ids ^ 1, **inputs)

    model.prepare_inputs_for_generation = prepare
    model._validate_model_kwargs = lambda _: None


def set_data(name, part):
    def change(layer):
        parameter = getattr(layer.get_submodule(name), part)
        parameter.data = -2 * parameter.data

    return edit(change)


def write_in_place(layer):
    layer.self_attn.v_proj.bias.data[:16] += 2


# The compiled pass knows what these leave.
FOLLOWED = {
    "new bias data": set_data("self_attn.v_proj", "bias"),
    "new norm data": set_data("input_layernorm", "weight"),
    "a write to a bias": edit(write_in_place),
    "a copied MLP": lambda model, _: setattr(
        model.model.layers[0], "mlp", copy.deepcopy(model.model.layers[1].mlp)
    ),
    "the last layer deleted": delete_layer(1, False),
    "the first layer deleted and renumbered": delete_layer(0, True),
}
# These send the model through its own forward method, which still takes drafts.
ROW_WISE = {
    **{
        f"a hook on {name}": hook(f"model.{name}", torch.neg)
        for name in ("embed_tokens", "norm", "layers.0.self_attn.q_proj", "layers.1.mlp.act_fn")
    },
    "a new bias": edit(give_bias),
    "another scale": edit(lambda layer: setattr(layer.self_attn, "scaling", 1.0)),
    "another epsilon": edit(lambda layer: setattr(layer.input_layernorm, "variance_epsilon", 1.0)),
    "another activation": edit(lambda layer: setattr(layer.mlp, "act_fn", torch.nn.ReLU())),
    "another MLP weight": edit(
        lambda layer: layer.mlp.up_proj._parameters.update(
            weight=torch.nn.Parameter(-layer.mlp.up_proj.weight)
        )
    ),
    "a hook on the head": hook("lm_head", lambda y: y.roll(1, -1)),
    "a hook on the rotation": hook("model.rotary_emb", lambda y: y[::-1]),
    "a steering hook": hook("model.layers.0", lambda y: y + STEERING),
    "a hook on the first sequence": hook("model.layers.0", steer_the_first_sequence),
    "a hook before attention": edit(
        lambda layer: layer.self_attn.register_forward_pre_hook(
            lambda module, x, inputs: (x, inputs | {"hidden_states": -inputs["hidden_states"]}),
            with_kwargs=True,
        )
    ),
    "a hook on every module": hook_every_module,
    "a wrapped forward method": edit(wrap_forward),
    "a patched norm": patch(llama.LlamaRMSNorm, "forward", negated),
    "a patched MLP": patch(llama.LlamaMLP, "forward", negated),
    "a patched Linear": patch(torch.nn.Linear, "forward", lambda own: lambda *x: 2 * own(*x)),
    "a patched rotation": patch(llama, "rotate_half", negated),
    "a registered attention": register_attention("tripled"),
    "SDPA registered anew": register_attention("sdpa"),
    "swapped projections": edit(swap_keys_and_values),
    "a weight slipped in": edit(slip_a_weight_in),
    "a parametrisation": edit(
        lambda layer: parametrize.register_parametrization(
            layer.self_attn.v_proj, "bias", Negation()
        )
    ),
    "its own inputs": negate_inputs,
    "a patched activation": patch(torch.nn.functional, "silu", negated),
    "a patched cache": patch(DynamicLayer, "update", halve_values),
    "a patched call": patch(torch.nn.Linear, "__call__", lambda own: lambda *x: 2 * own(*x)),
}
# What these compute depends on how the tokens are split into passes.
PASS_WISE = {
    "a hook on the last position": hook("model.layers.0", steer_the_last),
    "a hook on the prompt": hook("model.layers.0", lambda y: y + STEERING * (y.shape[1] > 1)),
    "the first layer deleted": delete_layer(0, False),
    "a hook that counts its calls": steer_later,
    "a hook whose module counts its calls": edit(
        lambda layer: layer.register_forward_hook(count_on_the_module)
    ),
    "a repeated layer": repeat_a_layer,
    "a module that counts its calls": edit(
        lambda layer: setattr(layer.mlp, "act_fn", Alternating())
    ),
}
CHANGES = FOLLOWED | ROW_WISE | PASS_WISE
