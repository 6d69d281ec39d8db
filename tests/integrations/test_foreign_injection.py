"""A parameter that another framework would inject never becomes the model's to choose."""

from typing import Annotated, Any, Optional

import agents
import dishka
import fastapi
import fastmcp
import fastmcp.dependencies
import msgspec
import pydantic
import pydantic_ai
import pytest
from agents.tool_context import ToolContext
from langchain_core.callbacks import CallbackManagerForToolRun
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg, InjectedToolCallId
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.runtime import Runtime
from mcp.server import ServerRequestContext, mcpserver
from starlette.requests import Request
from typing_extensions import TypeAliasType

from aitools import AIFunction, BindingError, DefinitionError, FromContext, ParameterBinding
from tests.support import NO_DEFAULT, tool_of


def current_user() -> str:
    return "ann"


MARKERS = [
    fastapi.Depends(current_user),
    fastapi.Security(current_user),
    fastapi.Header(),
    fastapi.Cookie(),
    fastmcp.dependencies.Depends(current_user),
    fastmcp.dependencies.CurrentContext(),
    fastmcp.dependencies.CurrentHeaders(),
    mcpserver.Resolve(current_user),
    InjectedToolArg,
    InjectedToolArg(),
    InjectedToolCallId,
    InjectedState,
    InjectedState("user"),
    InjectedStore(),
    dishka.FromComponent("db"),
]
TYPES = [
    Request,
    fastapi.BackgroundTasks,
    fastmcp.Context,
    mcpserver.Context,
    mcpserver.Context[Any, Any],
    ServerRequestContext,
    RunnableConfig,
    CallbackManagerForToolRun,
    ToolRuntime,
    ToolRuntime[str, dict],
    Runtime[str],
    agents.RunContextWrapper,
    agents.RunContextWrapper[str],
    ToolContext[str],
    pydantic_ai.RunContext,
    pydantic_ai.RunContext[str],
    dishka.FromDishka[str],
]
ANNOTATIONS = [*TYPES, *(Annotated[str, marker] for marker in MARKERS)]
REFUSAL = "does not run the injection.*(From|ToolCall)"


@pytest.mark.parametrize("annotation", ANNOTATIONS, ids=str)
def test_an_annotation_is_refused_in_any_form(annotation):
    for form, default in [
        (annotation, NO_DEFAULT),
        (Optional[annotation], None),
        (Annotated[annotation, "Who asks."], None),
    ]:
        with pytest.raises(DefinitionError, match=REFUSAL):
            tool_of({"user": (form, default)})


@pytest.mark.parametrize("annotation", ANNOTATIONS, ids=str)
def test_a_postponed_annotation_is_refused(annotation):
    names = {"Injected": annotation, "Optional": Optional}
    exec("def greet(user: 'Optional[Injected]' = None): ...", names)
    with pytest.raises(DefinitionError, match=REFUSAL):
        AIFunction(names["greet"])


@pytest.mark.parametrize("marker", MARKERS, ids=str)
@pytest.mark.parametrize("annotation", [str, NO_DEFAULT])
def test_a_default_is_refused(marker, annotation):
    with pytest.raises(DefinitionError, match=REFUSAL):
        tool_of({"user": (annotation, marker)})


@pytest.mark.parametrize(
    ("annotation", "default"),
    [(item, NO_DEFAULT) for item in ANNOTATIONS] + [(str, marker) for marker in MARKERS],
    ids=str,
)
def test_a_binding_or_a_hook_can_take_the_parameter(annotation, default):
    def hook(parameter):
        return ParameterBinding(bind=lambda parameter, arguments: "ann", exclude_from_schema=True)

    for tool, runs in [
        tool_of({"user": (Annotated[annotation, FromContext()], default)}),
        tool_of({"user": (annotation, default)}, configure_parameter_binding=hook),
    ]:
        tool.invoke({}, context={"user": "ann"})
        assert (tool.json_schema["properties"], runs) == ({}, [{"user": "ann"}])


def test_a_marker_never_reaches_the_tool_in_place_of_a_missing_value():
    marker = fastapi.Depends(current_user)
    tool, runs = tool_of({"user": (Annotated[str, FromContext()], marker)})
    with pytest.raises(BindingError):
        tool.invoke({})
    assert not runs


def test_a_marker_in_a_type_alias_is_refused():
    alias = TypeAliasType("CurrentUser", Annotated[str, fastapi.Depends(current_user)])
    for annotation in (alias, Optional[alias]):
        with pytest.raises(DefinitionError, match=REFUSAL):
            tool_of({"user": (annotation, NO_DEFAULT)})


def test_fastapis_markers_for_what_a_client_sends_stay_the_models():
    tool, runs = tool_of({"page": (Annotated[int, fastapi.Query(ge=1)], 1)})
    tool.invoke({"page": 2})
    assert runs == [{"page": 2}]


@pytest.mark.parametrize(
    "field",
    [(Annotated[str, fastapi.Depends(current_user)], ...), (str, fastapi.Depends(current_user))],
)
def test_a_marker_on_a_field_of_a_class_is_refused(field):
    model = pydantic.create_model("Query", user=field)
    spec = ("user", field[0]) if field[1] is ... else ("user", *field)
    for cls in (model, msgspec.defstruct("Query", [spec])):
        with pytest.raises(DefinitionError, match="that field's value"):
            tool_of({"query": (cls, NO_DEFAULT)})
