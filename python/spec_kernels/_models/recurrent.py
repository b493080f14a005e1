"""The states of a model's gated delta nets, and the passes that verify and commit them."""

import functools
from typing import Any, NamedTuple

import torch

from spec_kernels._models.replay import Replay
from spec_kernels._ops.recurrence import allocate_records, commit_state, tree_delta_rule

# A prompt is verified and committed in pieces of so many rows, so that its records stay small.
_PIECE_ROWS = 32


class _Layer(NamedTuple):
    """The arguments of `tree_delta_rule` that follow the rows."""

    a_log: torch.Tensor
    dt_bias: torch.Tensor
    conv_weight: torch.Tensor
    state: torch.Tensor
    conv_state: torch.Tensor
    records: torch.Tensor


class DeltaPass:
    """The buffers and launches of passes of one shape. Each layer in turn uses them.

    Args:
        rows: [T] for packed rows, or [B, W].
        options: For `tree_delta_rule`. The decoder writes their tensors anew for each pass.
    """

    def __init__(self, layers: dict[int, _Layer], rows: tuple[int, ...], **options: Any) -> None:
        self._layers, self.options = layers, options
        first = next(iter(layers.values()))
        like, (_, heads, _, size) = first.conv_state, first.state.shape
        widths = [like.shape[-1], heads * size, heads, heads]
        whole = like.new_empty(*rows, sum(widths))
        qkv, gates, b, a = whole.split(widths, -1)
        self._rows = qkv, a, b
        self.projected = whole.view(1, -1, sum(widths))
        """Takes each row's qkv, gates, b and a."""
        self.gates = gates.view(-1, heads, size)
        self._output = like.new_zeros(self.gates.shape)
        self._replays: dict[int, Replay] = {}

    def run(self, layer: int) -> torch.Tensor:
        """Returns [T, Hv, Dv]."""
        if layer not in self._replays:
            arguments = (*self._rows, *self._layers[layer])
            call = functools.partial(tree_delta_rule, *arguments, **self.options)
            self._replays[layer] = Replay(call, (*arguments, *self.options.values()))
        return self._replays[layer](spare=self._output).view_as(self._output)


class DeltaPrefill(DeltaPass):
    """Takes one sequence's states through a chain, whose rows are all kept."""

    def __init__(self, layers: dict[int, _Layer], count: int, sequence: int) -> None:
        super().__init__(layers, (count,))
        self._own = slice(sequence, sequence + 1)
        first = next(iter(layers.values()))
        self._records = allocate_records(first.state[:1], first.conv_state[:1], _PIECE_ROWS)
        self._numbers = torch.arange(_PIECE_ROWS + 1, dtype=torch.int32, device=first.state.device)

    def run(self, layer: int) -> torch.Tensor:
        *weights, state, conv_state, _ = self._layers[layer]
        buffers = state[self._own], conv_state[self._own], self._records
        pieces = (rows.split(_PIECE_ROWS) for rows in (*self._rows, self._output))
        for *rows, output in zip(*pieces, strict=True):
            offsets, pending = self._numbers[:2] * len(output), self._numbers[:1]
            options = {"row_offsets": offsets, "max_drafts": _PIECE_ROWS - 1, "pending": pending}
            arguments: Any = *rows, *weights, *buffers
            output.copy_(tree_delta_rule(*arguments, **options))
            path = self._numbers[None, 1 : len(output)]
            commit_state(*buffers, path, offsets[1:], pending=pending)
        return self._output


class RecurrentCache:
    """A state for each sequence and layer, which lags its context by the *pending* records."""

    def __init__(self, nets: list[Any], batch: int, rows: int, like: torch.Tensor) -> None:
        net, first = nets[0], (len(nets), batch)
        heads = net.num_v_heads, net.head_k_dim, net.head_v_dim
        self._state = like.new_zeros(*first, *heads, dtype=torch.float32)
        self._conv_state = like.new_zeros(*first, net.conv_kernel_size - 1, net.conv_dim)
        self._records = allocate_records(self._state, self._conv_state, rows)
        self._committed = like.new_zeros(batch, dtype=torch.int32)
        self._lists = list(self._state), list(self._conv_state), list(self._records)
        # A launch holds addresses, so it gets copies, whose memory no caller can take away.
        self.layers = {
            net.layer_idx: _Layer(
                net.A_log.clone(),
                net.dt_bias.clone(),
                net.conv1d.weight[:, 0].T.clone(memory_format=torch.contiguous_format),
                *buffers,
            )
            for net, *buffers in zip(nets, *self._lists, strict=True)
        }

    def restart(self, sequence: int, length: int) -> None:
        """Readies a sequence for the prefill of `length` tokens."""
        self._state[:, sequence].zero_()
        self._conv_state[:, sequence].zero_()
        self._committed[sequence : sequence + 1].fill_(length)

    def aim(self, step: DeltaPass, context_lens: torch.Tensor) -> None:
        """Makes the pass's trees follow these contexts."""
        committed = self._committed
        if (sequences := step.options.get("state_ids")) is not None:
            committed = committed.index_select(0, sequences)
        torch.sub(context_lens, committed, out=step.options["pending"])

    def commit(self, context_lens: torch.Tensor, path: torch.Tensor, counts: torch.Tensor) -> None:
        commit_state(*self._lists, path, counts, pending=context_lens - self._committed)
        self._committed.copy_((context_lens + counts).where(counts > 0, self._committed))

    def settle(self, context_lens: torch.Tensor) -> None:
        """Commits the pending records that lie within these contexts."""
        is_behind = (context_lens > self._committed).int()
        self.commit(context_lens - 1, is_behind.new_empty(len(is_behind), 0), is_behind)
