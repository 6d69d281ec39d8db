"""The tool layer for LLM applications: one function, for every provider, MCP and framework."""

from ._core.arguments import AIFunctionArguments, ServiceProvider
from ._core.calls import ToolCall, ToolResult
from ._core.cancellation import CancellationToken
from ._core.content import AIContent, DataContent, TextContent, UriContent
from ._core.declaration import AIFunctionDeclaration
from ._core.errors import (
    AIToolsError,
    ApprovalDenied,
    ApprovalRequired,
    ArgumentError,
    BindingError,
    DefinitionError,
    EventLoopError,
    ResultError,
    ToolCancelled,
    ToolError,
    ToolTimeout,
)
from ._core.faults import Fault
from ._core.options import CallOptions, Middleware, SchemaOptions, SerializerOptions
from ._core.progress import Progress
from ._signature.bindings import Alias, FromContext, FromFactory, FromServices, ParameterBinding
from ._tools.decorator import ai_function
from ._tools.function import AIFunction
from ._tools.registry import ToolRegistry, default_registry

__all__ = [
    "AIContent",
    "AIFunction",
    "AIFunctionArguments",
    "AIFunctionDeclaration",
    "AIToolsError",
    "Alias",
    "ApprovalDenied",
    "ApprovalRequired",
    "ArgumentError",
    "BindingError",
    "CallOptions",
    "CancellationToken",
    "DataContent",
    "DefinitionError",
    "EventLoopError",
    "Fault",
    "FromContext",
    "FromFactory",
    "FromServices",
    "Middleware",
    "ParameterBinding",
    "Progress",
    "ResultError",
    "SchemaOptions",
    "SerializerOptions",
    "ServiceProvider",
    "TextContent",
    "ToolCall",
    "ToolCancelled",
    "ToolError",
    "ToolRegistry",
    "ToolResult",
    "ToolTimeout",
    "UriContent",
    "ai_function",
    "default_registry",
]
