"""An adaptive test in the terminal."""

from pathlib import Path

from mnlfa.adaptive.one_person import AdaptiveTest
from mnlfa.command import console
from mnlfa.data.columns import spell
from mnlfa.data.names import plain
from mnlfa.errors import InputError, UnfinishedError
from mnlfa.modelling.bank import Wording

_SKIP, _QUIT = "skip", "quit"


def take(test: AdaptiveTest, state: Path | None) -> None:
    console.print(f'Type a code, or "{_SKIP}" or "{_QUIT}", and press Enter.')
    while (item := test.next_item()) is not None:
        if state:
            test.save(state)
        wording, codes = test.bank.wording.get(item, Wording()), list(map(spell, test.codes(item)))
        choices = [f"  {code}  {label}" for code, label in zip(codes, wording.labels, strict=False)]
        lines = ["", f"{len(test.answers) + 1}. {wording.text or item}", *choices]
        console.print(*map(_printable, lines), sep="\n")
        if not _ask(test, _printable(f"[{'/'.join(codes)}] ")):
            raise UnfinishedError(
                f"\nStopped after {test.result.n_answered} answers, which "
                + (f"are in {state}" if state else "were not saved, as there is no --state")
            )
    if state:
        test.save(state)
    result = test.result
    scores = f"{result.scaled:.1f} of 100 (SD {result.scaled_sd:.1f}), or "
    scores += f"{result.score:z.3f} (SD {result.sd:.3f})"
    console.print(
        f"\nScore: {scores if result.n_answered else 'none'}. Answers: {result.n_answered}. "
        f"Stopped by: {result.reason}."
    )


def _ask(test: AdaptiveTest, prompt: str) -> bool:
    """Return whether the person goes on."""
    while True:
        try:
            reply = input(prompt)
        except (EOFError, KeyboardInterrupt):
            return False
        try:
            test.answer(reply)
        except InputError as error:
            if plain(reply) == _QUIT:
                return False
            if plain(reply) != _SKIP:
                console.print(_printable(str(error)))
                continue
            test.answer(None)
        return True


def _printable(text: str) -> str:
    """A bank's text must not send the terminal commands."""
    return "".join(character if character.isprintable() else " " for character in text)
