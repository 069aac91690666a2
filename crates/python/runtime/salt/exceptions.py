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


class AuthenticationError(SaltException): ...


class AuthorizationError(SaltException): ...


class EauthAuthenticationError(SaltException): ...


class FileLockError(SaltException): ...


class FileserverConfigError(SaltException): ...


class GitLockError(SaltException): ...


class GitRemoteError(SaltException): ...


class MissingSmb(SaltException): ...


class NotImplemented(SaltException): ...


class NxosError(SaltException): ...


class PkgParseError(SaltException): ...


class PublishError(SaltException): ...


class SaltClientTimeout(SaltException): ...


class SaltCloudException(SaltException): ...


class SaltDaemonNotRunning(SaltException): ...


class SaltDeserializationError(SaltException): ...


class SaltMasterError(SaltException): ...


class SaltMasterUnresolvableError(SaltException): ...


class SaltNoMinionsFound(SaltException): ...


class SaltSyndicMasterError(SaltException): ...


class SaltValidationError(SaltException): ...


class SaltWheelError(SaltException): ...


class TemplateError(SaltException): ...


class TimeoutError(SaltException): ...


class TokenAuthenticationError(SaltException): ...


class TokenExpiredError(SaltException): ...


class UnsupportedAlgorithm(SaltException): ...


class InvalidKeyError(SaltException, ValueError): ...


class LoggingRuntimeError(RuntimeError): ...


class MasterExit(SystemExit): ...


class SaltSystemExit(SystemExit):
    def __init__(self, code: int = 0, msg: object = None) -> None:
        super().__init__(msg or code)


class CodePageError(CommandExecutionError): ...


class InvalidEntityError(CommandExecutionError): ...


class ServiceNotFoundError(CommandExecutionError): ...


class VMwareSaltError(CommandExecutionError): ...


class NxosCliError(NxosError): ...


class NxosClientError(NxosError): ...


class NxosRequestNotSupported(NxosError): ...


class SaltCloudConfigError(SaltCloudException): ...


class SaltCloudExecutionFailure(SaltCloudException): ...


class SaltCloudExecutionTimeout(SaltCloudException): ...


class SaltCloudNotFound(SaltCloudException): ...


class SaltCloudPasswordError(SaltCloudException): ...


class SaltCloudSystemExit(SaltCloudException): ...


class VMwareApiError(VMwareSaltError): ...


class VMwareConnectionError(VMwareSaltError): ...


class VMwareNotFoundError(VMwareSaltError): ...


class VMwareObjectExistsError(VMwareSaltError): ...


class VMwareObjectNotFoundError(VMwareSaltError): ...


class VMwareObjectRetrievalError(VMwareSaltError): ...


class VMwarePowerOnError(VMwareSaltError): ...


class VMwareRuntimeError(VMwareSaltError): ...


class VMwareSystemError(VMwareSaltError): ...


class VMwareVmCreationError(VMwareSaltError): ...


class VMwareVmRegisterError(VMwareSaltError): ...


class VMwareFileNotFoundError(VMwareApiError): ...


class VMwareMultipleObjectsError(VMwareObjectRetrievalError): ...
