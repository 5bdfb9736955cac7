"""Spans of a thread's time, as context managers and as decorators."""

import abc
import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


class Span(abc.ABC):
    """The library holds the state, so one instance serves any number of threads and depths."""

    @abc.abstractmethod
    def __enter__(self) -> None: ...

    @abc.abstractmethod
    def __exit__(self, *exception: object) -> None: ...

    def __call__(self, function: Function) -> Function:
        """Covers each call. Of a generator or coroutine it covers each stretch that it runs for,
        since the thread does other work while one is suspended."""
        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from self._drive(function(*args, **kwargs)))

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await _Driven(self, function(*args, **kwargs))

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            inner = function(*args, **kwargs)
            step = _first_step(inner)
            while True:
                try:
                    item = await _Driven(self, step)
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield item))
                except GeneratorExit:
                    await _Driven(self, inner.aclose())
                    raise
                except BaseException as error:
                    step = inner.athrow(error)

        wrapper: Callable[..., Any] = plain
        if inspect.isgeneratorfunction(function):
            wrapper = generator
        elif inspect.iscoroutinefunction(function):
            wrapper = coroutine
        elif inspect.isasyncgenfunction(function):
            wrapper = async_generator
        return cast(Function, functools.wraps(function)(wrapper))

    def _drive(self, inner: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """`yield from inner`, with the span open only while `inner` runs."""
        resume: Callable[[Any], Any] = inner.send
        value = None
        while True:
            try:
                with self:
                    item = resume(value)
            except StopIteration as stop:
                return stop.value
            try:
                resume, value = inner.send, (yield item)
            except GeneratorExit:
                with self:
                    inner.close()
                raise
            except BaseException as error:
                resume, value = inner.throw, error


class _Driven:
    """An awaitable whose stretches of running are inside a span."""

    def __init__(self, span: Span, inner: Awaitable[Any]) -> None:
        self._span = span
        self._inner = inner

    def __await__(self) -> Generator[Any, Any, Any]:
        return self._span._drive(self._inner.__await__())


def _first_step(inner: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Hides a generator from the event loop, which would close it while its wrapper does too."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda generator: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
