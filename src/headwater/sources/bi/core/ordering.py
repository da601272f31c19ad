"""Orders things that are built on each other, without recursion, since a chain of them can be thousands long."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def inputs_first(starts: Iterable[T], inputs: Callable[[T], Iterable[T]], seen: set[T]) -> Iterator[T]:
    """Each comes once, after its inputs, unless those lead back to it. What is in `seen` is left out."""
    stack: list[tuple[list[T], Iterator[T]]] = [([], iter(starts))]
    while stack:
        for each in stack[-1][1]:
            if each not in seen:
                seen.add(each)
                stack.append(([each], iter(inputs(each))))
                break
        else:
            yield from stack.pop()[0]
