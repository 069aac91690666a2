"""The exceptions that modules raise and catch."""

from __future__ import annotations


def get_error_message(error: BaseException) -> object:
    return error.args[0] if error.args else ""


class SaltException(Exception):
    def __init__(self, message: object = "", *details: object, **more: object) -> None:
        super().__init__(str(message))
        self.message = self.strerror = str(message)


class CommandExecutionError(SaltException):
    def __init__(self, message: object = "", info: object = None) -> None:
        self.error = self.strerror_without_changes = str(message)
        self.info = info
        super().__init__(f"{message} Additional info follows:\n\n{info}" if info else message)


class SaltInvocationError(SaltException, TypeError): ...


class InvalidConfigError(CommandExecutionError): ...


class ArgumentValueError(CommandExecutionError): ...


class CheckError(CommandExecutionError): ...


class CommandNotFoundError(SaltException): ...


class MinionError(SaltException): ...


class SaltCacheError(SaltException): ...


class SaltClientError(SaltException): ...


class SaltConfigurationError(SaltException): ...


class SaltRenderError(SaltException): ...


class SaltRunnerError(SaltException): ...


class LoaderError(SaltException): ...


class SaltTimeoutError(SaltException): ...


class SaltReqTimeoutError(SaltTimeoutError): ...


class TimedProcTimeoutError(SaltException): ...
