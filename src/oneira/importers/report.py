"""What an import took, and what it left out and why."""

from dataclasses import dataclass, field

MAX_PROBLEMS = 50


@dataclass
class Report:
    messages: int = 0  # newly stored
    characters: int = 0  # about as many as those hold
    conversations: int = 0  # that gained a message
    known: int = 0  # messages that were stored already, or have been forgotten
    notes: int = 0  # files copied
    ledger_entries: int = 0
    agents: dict[str, int] = field(default_factory=dict)  # new messages of each
    left_out: dict[str, int] = field(default_factory=dict)  # on purpose, by reason
    problems: list[str] = field(default_factory=list)  # the first of what was refused
    refused: int = 0

    def leave_out(self, reason: str, count: int = 1) -> None:
        if count:
            self.left_out[reason] = self.left_out.get(reason, 0) + count

    def refuse(self, place: str, cause: object) -> None:
        self.refused += 1
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(f"{place}: {cause}")

    def add_refusals(self, other: Report) -> None:
        self.refused += other.refused
        self.problems = [*self.problems, *other.problems][:MAX_PROBLEMS]
