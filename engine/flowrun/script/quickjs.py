"""One QuickJS runtime from dukpy's extension, with none of dukpy's ways out to the machine.

dukpy's own `evaljs` runs two full garbage collections a call, which makes a large fan-out quadratic, and
it fixes the heap and the stack. So the runtime is driven through the C API that the extension exports.
The worker imports this, so it imports as little as it can.
"""

import ctypes
import os
from collections.abc import Callable
from functools import partial
from importlib import machinery

_GLOBAL, _MODULE, _COMPILE_ONLY = 0, 1, 32
_BOOL, _UNDEFINED, _EXCEPTION = 1, 3, 6


class Value(ctypes.Structure):
    _fields_ = (("payload", ctypes.c_void_p), ("tag", ctypes.c_int64))


class _Handles(ctypes.Structure):
    """How dukpy's DukPyContext begins."""

    _fields_ = (("runtime", ctypes.c_void_p), ("context", ctypes.c_void_p))


_POINTER, _TEXT, _SIZE, _INT = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int
_Tracker = ctypes.PYFUNCTYPE(None, _POINTER, Value, Value, ctypes.c_bool, _POINTER)
_SIGNATURES = (
    ("JS_Call", Value, (_POINTER, Value, Value, _INT, ctypes.POINTER(Value))),
    ("JS_Eval", Value, (_POINTER, _TEXT, _SIZE, _TEXT, _INT)),
    ("JS_ExecutePendingJob", _INT, (_POINTER, _POINTER)),
    ("JS_FreeCString", None, (_POINTER, _POINTER)),
    ("JS_FreeValue", None, (_POINTER, Value)),
    ("JS_GetException", Value, (_POINTER,)),
    ("JS_GetPropertyStr", Value, (_POINTER, Value, _TEXT)),
    ("JS_ParseJSON", Value, (_POINTER, _TEXT, _SIZE, _TEXT)),
    ("JS_SetHostPromiseRejectionTracker", None, (_POINTER, _POINTER, _POINTER)),
    ("JS_SetMaxStackSize", None, (_POINTER, _SIZE)),
    ("JS_SetMemoryLimit", None, (_POINTER, _SIZE)),
    ("JS_ToCStringLen2", _POINTER, (_POINTER, _POINTER, Value, ctypes.c_bool)),
)


class Thrown(Exception):
    """A JavaScript exception that reached Python."""

    def __init__(self, message: str, stack: str) -> None:
        super().__init__(message)
        self.stack = stack


class Engine:
    """The extension module, loaded without its package, which imports urllib and tarfile."""

    def __init__(self, package_folder: str) -> None:
        paths = [os.path.join(package_folder, "_dukpy" + suffix) for suffix in machinery.EXTENSION_SUFFIXES]
        path = next(filter(os.path.exists, paths))
        loader = machinery.ExtensionFileLoader("dukpy._dukpy", path)
        self.module = loader.create_module(machinery.ModuleSpec(loader.name, loader, origin=path))
        self.api = ctypes.PyDLL(path)
        for name, result, arguments in _SIGNATURES:
            function = getattr(self.api, name)
            function.restype, function.argtypes = result, arguments
        prototype = ctypes.PYFUNCTYPE(ctypes.POINTER(_Handles), ctypes.py_object, _TEXT)
        self.handles = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))


Modules = dict[str, tuple[bytes, dict[str, str]]]
"""By name: the code, and the name that each of its import specifiers stands for."""


class Runtime:
    """Its own globals and heap. It can import `modules` and call `host`, and reach nothing else."""

    def __init__(
        self, engine: Engine, modules: Modules, host: Callable[[bytes, bytes], bytes | None] | None = None
    ) -> None:
        self._api = engine.api
        self._modules = modules
        # The extension looks for these three names, and for the underscored methods below.
        self._ctx = engine.module.create_context()
        self._call_python = host
        self.loader = self
        handles = engine.handles(self._ctx, b"DUKPY_CONTEXT_CAPSULE").contents
        self._runtime, self._context = handles.runtime, handles.context
        self._api.JS_SetHostPromiseRejectionTracker(self._runtime, None, None)
        self._run_job = partial(self._api.JS_ExecutePendingJob, self._runtime, ctypes.pointer(_POINTER()))
        self._undefined = Value(None, _UNDEFINED)
        self._receiver = self._rejection_receiver = self._undefined
        # This binds the runtime to this object, and defines the global `call_python`.
        engine.module.eval_string(self, b"", b"0")

    def set_limits(self, *, heap: int, stack: int) -> None:
        self._api.JS_SetMemoryLimit(self._runtime, heap)
        self._api.JS_SetMaxStackSize(self._runtime, stack)

    def compile(self, name: str) -> None:
        """Parses a module and all that it imports, and runs none of it."""
        self._eval(self._modules[name][0], name, _MODULE | _COMPILE_ONLY)

    def run(self, name: str) -> None:
        self._api.JS_FreeValue(self._context, self._eval(self._modules[name][0], name, _MODULE))

    def evaluate(self, expression: bytes) -> str:
        return self._take_text(self._eval(expression, "flowrun:expression", _GLOBAL))

    def connect(self, expression: bytes) -> None:
        """From now on, `send` calls the function that `expression` gives."""
        self._receiver = self._eval(expression, "flowrun:connect", _GLOBAL)

    def track_rejections(self, expression: bytes) -> None:
        """The function that `expression` gives gets a promise, its error, and whether it has a handler."""
        receiver = self._rejection_receiver = self._eval(expression, "flowrun:connect", _GLOBAL)
        api, undefined = self._api, self._undefined

        def track(context: int, promise: Value, error: Value, handled: bool, _: object) -> None:
            arguments = (Value * 3)(promise, error, Value(handled, _BOOL))
            if api.JS_Call(context, receiver, undefined, 3, arguments).tag == _EXCEPTION:
                api.JS_FreeValue(context, api.JS_GetException(context))

        self._tracker = _Tracker(track)
        api.JS_SetHostPromiseRejectionTracker(self._runtime, self._tracker, None)

    def send(self, json: bytes) -> None:
        message = self._checked(self._api.JS_ParseJSON(self._context, json, len(json), b"flowrun:message"))
        result = self._api.JS_Call(self._context, self._receiver, self._undefined, 1, message)
        self._api.JS_FreeValue(self._context, message)
        self._api.JS_FreeValue(self._context, self._checked(result))

    def run_jobs(self) -> None:
        """Runs promise jobs until none is left."""
        # The loop stays in C, so that signal handlers run only where JavaScript has a stack to show.
        if min(iter(self._run_job, 0), default=0) < 0:
            raise self._thrown()

    def close(self) -> None:
        self._api.JS_FreeValue(self._context, self._receiver)
        self._api.JS_FreeValue(self._context, self._rejection_receiver)
        del self._ctx

    def _eval(self, code: bytes, name: str, flags: int) -> Value:
        return self._checked(self._api.JS_Eval(self._context, code, len(code), name.encode(), flags))

    def _checked(self, value: Value) -> Value:
        if value.tag == _EXCEPTION:
            raise self._thrown()
        return value

    def _thrown(self) -> Thrown:
        error = self._api.JS_GetException(self._context)
        stack = self._api.JS_GetPropertyStr(self._context, error, b"stack")
        return Thrown(self._take_text(error), self._take_text(stack))

    def _take_text(self, value: Value) -> str:
        pointer = self._api.JS_ToCStringLen2(self._context, None, value, False)
        text = ctypes.string_at(pointer).decode(errors="replace") if pointer else ""
        self._api.JS_FreeCString(self._context, pointer)
        self._api.JS_FreeValue(self._context, value)
        return text

    def _check_exported_function_exists(self, name: bytes) -> bool:
        return True

    def _normalize_module(self, importer: str, specifier: str) -> str:
        imports = self._modules[importer][1] if importer in self._modules else {}
        return imports.get(specifier) or f"'{specifier}' (a workflow has only static imports)"

    def load(self, name: str) -> tuple[str, bytes | None, str]:
        return name, self._modules[name][0] if name in self._modules else None, "module"
