"""The job behind `nligen augment`: its plan and its shard function."""

import logging
import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ..errors import InputError
from ..io.source import Record
from ..judging.checks import duplicate_key
from ..labels import LABELS
from ..rows import GIVEN, GOLD, GROUP, PARAPHRASE, REASON, SLOT, WANTED, Layout, Row
from .caps import Quota, caps_of
from .drafting import Drafter, Order, labels_asked
from .planning import INPUT, REPEATED, HeldOut, Inputs, cut_shards, open_index
from .runner import Job
from .selection import Hypothesis, Selection, Slot
from .settings import AugmentSettings
from .tally import Tally
from .verdicts import Referee
from .worker import Worker

logger = logging.getLogger(__name__)

_PATIENT_ONE_IN = 4  # of --max-attempts


class Augmentation:
    """Opens the input and finds the models, so that any fault in them is reported before one is loaded."""

    def __init__(self, source: str | Path, settings: AugmentSettings) -> None:
        self.settings = settings
        self.drafter = Drafter.of(settings)
        self.inputs = Inputs(source, settings, labels=settings.label == (GOLD,))
        opened = self.inputs.source
        if opened.has_premises and opened.label_problem:  # the pairs would be lost
            raise InputError(opened.label_problem)
        self.referee = Referee.of(settings)
        self._layout = Layout(
            opened,
            keeps_pairs=opened.has_premises and opened.has_labels,
            judged=True,
            both_ways=settings.mutual or PARAPHRASE in settings.label,
        )

    def job(self) -> Job:
        layout, settings = self._layout, self.settings
        models = {"generator": self.drafter.model.identity, "judge": self.referee.judge.identity}
        shard_schema = layout.schema_with(
            {GROUP: pa.int64(), WANTED: pa.list_(pa.string()), GIVEN: pa.list_(pa.struct(list(layout.schema)))}
        )
        result_schema = layout.schema_with({REASON: pa.string(), SLOT: pa.string(), GROUP: pa.int64()})
        return Job(
            spec=self.inputs.spec("augment", models, self.drafter.sampling.model_dump()),
            sources=self.inputs.paths,
            plan=lambda scratch, tally: cut_shards(self._hypotheses(scratch, tally), shard_schema, settings.shard_size),
            work=AugmentShard(self.drafter, self.referee, settings, self.inputs.held_out, result_schema),
            schema=layout.schema,
            stage="Augmenting",
        )

    def _hypotheses(self, scratch: Path, tally: Tally) -> Iterator[Row]:
        """A row for each distinct hypothesis, with the pairs that the input has for it and the premises it lacks."""
        with open_index(scratch) as index:
            for record in self.inputs.records(tally):
                first = index.first_row(record.row, duplicate_key(record.hypothesis))
                if record.premise:
                    tally.count(INPUT, "pair" if _is_labelled_pair(record) else "unlabelled_pair")
                else:
                    tally.count(INPUT, "hypothesis" if first == record.row else REPEATED)
                if first == record.row or record.label:
                    # The index is this process's own scratch file, so these pickles are its own too.
                    index.add_to_group(first, record.row, pickle.dumps(record))
            if unlabelled := tally.counts[INPUT].get("unlabelled_pair"):
                logger.warning("%d pairs have none of the three labels. Only their hypotheses are used.", unlabelled)
            for number, group in enumerate(index.groups()):
                records: list[Record] = [pickle.loads(content) for content in group]
                given = [self._layout.pair_row(record, record.label) for record in records if _is_labelled_pair(record)]
                wanted = self._wanted(records)
                for label in wanted:
                    tally.count("wanted", label)
                yield self._layout.hypothesis_row(records[0]) | {GROUP: number, WANTED: wanted, GIVEN: given}

    def _wanted(self, records: Sequence[Record]) -> list[str]:
        have = Counter(record.label for record in records if _is_labelled_pair(record))
        own = [record.label for record in records]
        # `gold` asks for more of what a hypothesis has, so its pairs do not count towards --keep.
        more = labels_asked([GOLD], own) if GOLD in self.settings.label else []
        return [
            label
            for label in labels_asked(self.settings.label, own)
            for _ in range(self.settings.keep - (0 if label in more else have[label]))
        ]


def _is_labelled_pair(record: Record) -> bool:
    return record.premise is not None and record.label in LABELS


@dataclass(frozen=True)
class AugmentShard:
    drafter: Drafter
    referee: Referee
    settings: AugmentSettings
    held_out: HeldOut
    schema: pa.Schema

    def __call__(self, shard: pa.Table, worker: Worker, tally: Tally) -> pa.Table:
        self.referee.load(worker)  # a judge that is refused is refused before any premise is written
        hypotheses, slots = [], []
        for row in shard.to_pylist():
            hypothesis = Hypothesis(row, row.pop(GIVEN))
            hypotheses.append(hypothesis)
            if self.drafter.can_write_for(worker, row, tally):
                for label, number in Counter(row[WANTED]).items():
                    attempts = number * self.settings.max_attempts
                    slots.append(Slot(hypothesis, label, number, attempts, patience=attempts // _PATIENT_ONE_IN))
        wanted = sum(slot.lacking for slot in slots)

        def report(detail: str) -> None:
            worker.report(1 - sum(slot.lacking for slot in slots) / wanted, detail)

        def write(orders: Sequence[Order]) -> list[Row]:
            return self.drafter.write(worker, orders, lambda done: report(f"writing {done}/{len(orders)} premises"))

        def judge(rows: Sequence[Row]) -> None:
            self.referee.rule_on(worker, rows, lambda done: report(f"judging {done}/{len(rows)} premises"))

        quota = Quota(first_is_free=hypotheses[0].row[GROUP] == 0)
        Selection(slots, write, judge, caps_of(self.settings), quota, self.settings.allow, self.held_out).fill()
        rows = [
            row | {GROUP: hypothesis.row[GROUP]}
            for hypothesis in hypotheses
            for row in (*hypothesis.given, *sorted(hypothesis.candidates, key=_by_label))
        ]
        return pa.Table.from_pylist(rows, self.schema)


def _by_label(row: Row) -> int:
    return LABELS.index(row["label"])
