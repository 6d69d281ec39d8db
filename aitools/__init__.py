"""The tool layer for LLM applications: one function, for every provider, MCP and framework."""

from ._core.arguments import AIFunctionArguments, Arguments, ServiceProvider
from ._core.bindings import Alias, FromContext, FromFactory, FromServices, ParameterBinding
from ._core.call_options import Approve, BridgeOptions, CallOptions
from ._core.calls import ApprovalDenied, ApprovalRequired, ToolCall
from ._core.cancellation import CancellationToken
from ._core.content import AIContent, DataContent, TextContent, UriContent
from ._core.conversion_options import Schema, SchemaOptions, SerializerOptions
from ._core.declaration import AIFunctionDeclaration
from ._core.errors import (
    AIToolsError,
    ArgumentError,
    BindingError,
    DefinitionError,
    EventLoopError,
    MalformedCall,
    OutcomeUnknown,
    ResultError,
    ToolCancelled,
    ToolError,
    ToolTimeout,
)
from ._core.faults import Fault
from ._core.ledger import Ledger
from ._core.progress import OnProgress, Progress, ToolProgress
from ._core.results import Status, ToolResult, WithArtifact
from ._core.store import Store
from ._core.tool_options import Middleware, RegistryKeywords, ToolKeywords, ToolOptions
from ._tools.decorator import ai_function
from ._tools.default_registry import default_registry
from ._tools.function import AIFunction
from ._tools.registry import ToolRegistry
from ._tools.vectors import Embed
from .providers import PartialCall

__all__ = [
    "AIContent",
    "AIFunction",
    "AIFunctionArguments",
    "AIFunctionDeclaration",
    "AIToolsError",
    "Alias",
    "ApprovalDenied",
    "ApprovalRequired",
    "Approve",
    "ArgumentError",
    "Arguments",
    "BindingError",
    "BridgeOptions",
    "CallOptions",
    "CancellationToken",
    "DataContent",
    "DefinitionError",
    "Embed",
    "EventLoopError",
    "Fault",
    "FromContext",
    "FromFactory",
    "FromServices",
    "Ledger",
    "MalformedCall",
    "Middleware",
    "OnProgress",
    "OutcomeUnknown",
    "ParameterBinding",
    "PartialCall",
    "Progress",
    "RegistryKeywords",
    "ResultError",
    "Schema",
    "SchemaOptions",
    "SerializerOptions",
    "ServiceProvider",
    "Status",
    "Store",
    "TextContent",
    "ToolCall",
    "ToolCancelled",
    "ToolError",
    "ToolKeywords",
    "ToolOptions",
    "ToolProgress",
    "ToolRegistry",
    "ToolResult",
    "ToolTimeout",
    "UriContent",
    "WithArtifact",
    "ai_function",
    "default_registry",
]

# Tracebacks, help() and pickles then name the place to import from, which never moves. Since
# postponed annotations are looked up in a class's module, these classes' fields have none.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
ai_function.__module__ = __name__
