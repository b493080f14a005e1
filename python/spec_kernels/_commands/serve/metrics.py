"""Prometheus metrics under vLLM's names, so that its dashboards work."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from spec_kernels._serving import Engine

_LABEL = "model_name"
_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 640)


class Metrics(Collector):
    def __init__(self, engine: Engine, model: str) -> None:
        self._engine, self._model, self._registry = engine, model, CollectorRegistry()
        self._registry.register(self)
        self.first_token = Histogram(
            "vllm:time_to_first_token_seconds",
            "The time from a request's arrival to its first token",
            [_LABEL],
            registry=self._registry,
            buckets=_SECONDS,
        ).labels(model)
        self._ends = Counter(
            "vllm:request_success",
            "The requests that have ended",
            [_LABEL, "finished_reason"],
            registry=self._registry,
        )

    def count_end(self, reason: str) -> None:
        self._ends.labels(self._model, reason).inc()

    def collect(self) -> Iterator[Metric]:
        stats = self._engine.stats
        counters = {
            "spec_decode_num_drafts": (sum(stats.drafted_by_position[:1]), "Steps that had drafts"),
            "spec_decode_num_draft_tokens": (stats.drafted, "Drafts that were verified"),
            "spec_decode_num_accepted_tokens": (stats.accepted, "Drafts that were emitted"),
            "prompt_tokens": (stats.prompt_tokens, "Tokens of the prompts"),
            "generation_tokens": (stats.tokens, "New tokens"),
            "prefix_cache_queries": (stats.prompt_tokens, "Tokens that were looked up"),
            "prefix_cache_hits": (stats.cached_tokens, "Tokens that were found in the cache"),
            "num_preemptions": (stats.preemptions, "Times that a request went back to wait"),
        }
        gauges = {
            "num_requests_running": (stats.running, "Requests that hold a part of the cache"),
            "num_requests_waiting": (stats.waiting, "Requests that wait to start"),
            "kv_cache_usage_perc": (stats.cache_usage, "The share that running requests hold"),
        }
        for kind, values in (CounterMetricFamily, counters), (GaugeMetricFamily, gauges):
            for name, (value, meaning) in values.items():
                family = kind(f"vllm:{name}", meaning, labels=[_LABEL])
                family.add_metric([self._model], value)
                yield family
        by_position = CounterMetricFamily(
            "vllm:spec_decode_num_accepted_tokens_per_pos",
            "Drafts that were emitted, by their depth from 0",
            labels=[_LABEL, "position"],
        )
        for position, accepted in enumerate(stats.accepted_by_position):
            by_position.add_metric([self._model, str(position)], accepted)
        yield by_position

    def print(self) -> bytes:
        return generate_latest(self._registry)
