"""The tool layer for LLM applications: one function, for every provider, MCP and framework."""

from ._arguments import AIFunctionArguments, ServiceProvider
from ._bindings import Alias, FromContext, FromFactory, FromServices, ParameterBinding
from ._calls import ToolCall, ToolResult
from ._cancellation import CancellationToken
from ._content import AIContent, DataContent, TextContent, UriContent
from ._declaration import AIFunctionDeclaration
from ._decorator import ai_function
from ._errors import (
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
from ._faults import Fault
from ._function import AIFunction
from ._options import CallOptions, Middleware, SchemaOptions, SerializerOptions
from ._progress import Progress
from ._registry import ToolRegistry, default_registry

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
