"""The job behind `nligen generate`."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ..errors import InputError
from ..judging.checks import COPY, UNFINISHED, duplicate_key, is_copy
from ..rows import GOLD, PARAPHRASE, WANTED, Layout, Row, stored_label
from .drafting import CANDIDATES, Drafter, Order, labels_asked
from .planning import EXCLUDED, INPUT, REPEATED, HeldOut, Inputs, cut_shards, open_index
from .runner import Job
from .settings import GenerateSettings
from .tally import Tally
from .worker import Worker

_DRAWS = 8  # for a premise that keeps coming out as held-out text, or a paraphrase as a copy


def generate_job(source: str | Path, settings: GenerateSettings) -> Job:
    drafter = Drafter.of(settings)
    inputs = Inputs(source, settings, labels=settings.label == (GOLD,))
    layout = Layout(inputs.source, keeps_pairs=False, judged=False)

    def hypotheses(scratch: Path, tally: Tally) -> Iterator[Row]:
        with open_index(scratch) as index:
            for record in inputs.records(tally):
                key, asked = duplicate_key(record.hypothesis), labels_asked(settings.label, [record.label])
                new = [label for label in asked if index.first_row(record.row, key, label) == record.row]
                tally.count(INPUT, "used" if new else REPEATED if asked else "unlabelled")
                if new:
                    yield layout.hypothesis_row(record) | {WANTED: [label for label in new for _ in range(settings.n)]}
        if "used" not in tally.counts[INPUT]:
            raise InputError(f"No row of {inputs.source.name} has one of the three labels. Leave out --label gold.")

    shard_schema = layout.schema_with({WANTED: pa.list_(pa.string())})
    return Job(
        spec=inputs.spec("generate", {"generator": drafter.model.identity}, drafter.sampling.model_dump()),
        sources=inputs.paths,
        plan=lambda scratch, tally: cut_shards(hypotheses(scratch, tally), shard_schema, settings.shard_size),
        work=GenerateShard(drafter, inputs.held_out, layout.schema),
        schema=layout.schema,
        stage="Generating",
    )


@dataclass(frozen=True)
class GenerateShard:
    drafter: Drafter
    held_out: HeldOut
    schema: pa.Schema

    def __call__(self, shard: pa.Table, worker: Worker, tally: Tally) -> pa.Table:
        hypotheses = [row for row in shard.to_pylist() if self.drafter.can_write_for(worker, row, tally)]
        wanted = [(row, label) for row in hypotheses for label in row[WANTED]]
        # Entailments and paraphrases are stored under one label, so they share their sample numbers.
        samples: dict[tuple[int, str], Iterator[int]] = defaultdict(itertools.count)
        written: dict[int, Row] = {}
        for _ in range(_DRAWS):
            missing = {place: pair for place, pair in enumerate(wanted) if place not in written}
            orders = [
                Order(row, label, next(samples[row["source_row"], stored_label(label)]))
                for row, label in missing.values()
            ]
            rows = self.drafter.write(
                worker, orders, lambda done: worker.report((len(written) + done) / len(wanted), "")
            )
            for place, order, row in zip(missing, orders, rows, strict=True):
                if row["premise"] in self.held_out:
                    tally.count(CANDIDATES, EXCLUDED)
                elif order.label == PARAPHRASE and is_copy(row["premise"], row["hypothesis"]):
                    tally.count(CANDIDATES, COPY)
                else:
                    tally.count(CANDIDATES, "finished" if row["finished"] else UNFINISHED)
                    written[place] = row
        tally.count("premises", "written", len(written))
        tally.count("premises", "short", len(wanted) - len(written))
        return pa.Table.from_pylist([written[place] for place in sorted(written)], self.schema)
