"""Other libraries' objects in a result, tested against the libraries themselves."""

import io
import numbers
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any
from uuid import UUID

import pandas as pd
import polars as pl
import pytest
import sqlalchemy as sa
import sqlmodel
from matplotlib.figure import Figure
from PIL import Image
from sqlalchemy import orm
from sqlalchemy.orm import Mapped, mapped_column

from aitools import AIFunction, SerializerOptions, TextContent
from tests.results.helpers import result_of, shown
from tests.support import output_of


class Base(orm.DeclarativeBase):
    pass


class Author(orm.MappedAsDataclass, Base):
    __tablename__ = "author"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    _password: Mapped[str] = mapped_column("password")
    photo: Mapped[bytes] = mapped_column(deferred=True)
    books: Mapped[list["Book"]] = orm.relationship(default_factory=list)


class Book(Base):
    __tablename__ = "book"
    id: Mapped[int] = mapped_column(primary_key=True)
    title: Mapped[str]
    author_id: Mapped[int] = mapped_column(sa.ForeignKey("author.id"))


class Hero(sqlmodel.SQLModel, table=True):
    id: int | None = sqlmodel.Field(default=None, primary_key=True)
    name: str
    identity: str = sqlmodel.Field(exclude=True)


@dataclass
class Titled:
    title: str


@dataclass
class Shelf:
    name: str
    books: list[Titled]


@pytest.fixture
def session():
    engine = sa.create_engine("sqlite://")
    Base.metadata.create_all(engine)
    Hero.__table__.create(engine)
    with orm.Session(engine) as session:
        session.add(Author(1, "ann", "hunter2", b"jpeg", [Book(id=2, title="Tides")]))
        session.commit()
        yield session
    engine.dispose()


def test_rows_keep_their_column_names(session):
    query = sa.select(Author.id, Book.id, Book.title).join(Book)
    expected = [{"id": 1, "id_1": 2, "title": "Tides"}]
    assert shown(session.execute(query).all()) == expected
    assert result_of(session.execute(query)).value == expected
    assert result_of(session.execute(query).mappings()).value == expected
    assert result_of(session.execute(query), list[Titled]).value == [{"title": "Tides"}]
    assert shown(session.execute(sa.text("select 1 as id, 2 as id")).one()) == {"id": 1, "id:1": 2}


@pytest.mark.parametrize("declared", [Any, Author])
def test_a_mapped_object_gives_its_ordinary_columns(session, declared):
    author = session.get(Author, 1)
    assert shown(author, declared) == {"id": 1, "name": "ann"}
    assert {"books", "photo"} <= sa.inspect(author).unloaded


def test_the_return_schema_of_a_mapped_class_asks_only_for_what_is_sent():
    def function() -> Author: ...

    assert list(AIFunction(function).return_json_schema["properties"]) == ["id", "name"]


def test_a_declared_class_can_ask_for_a_relationship(session):
    assert shown(session.get(Author, 1), Shelf) == {"name": "ann", "books": [{"title": "Tides"}]}


def test_a_declared_mixin_or_abstract_base_gives_only_its_own_columns():
    class Models(orm.DeclarativeBase):
        pass

    class Named:
        name: "Mapped[str]"
        nickname = sa.Column(sa.String)
        photo: Mapped[bytes] = mapped_column(deferred=True)
        not_a_column: int

    class Public(Named, Models):
        __abstract__ = True
        id = mapped_column(sa.Integer, primary_key=True)

    class Member(Public):
        __tablename__ = "member"
        password: Mapped[str]

    ann = Member(id=1, name="ann", nickname="a", photo=b"jpeg", password="hunter2")
    assert shown(ann, Named) == {"name": "ann", "nickname": "a"}
    assert shown([ann], list[Public]) == [{"name": "ann", "nickname": "a", "id": 1}]
    assert shown(ann, Models) == shown(ann)  # a base without columns declares nothing


def test_an_object_is_loaded_again_after_a_commit(session):
    book, hero = Book(id=3, title="Quays", author_id=1), Hero(name="Ferry", identity="Bo")
    session.add_all([book, hero])
    session.commit()
    assert shown(book) == {"id": 3, "title": "Quays", "author_id": 1}
    assert shown(hero, Hero) == {"id": 1, "name": "Ferry"}
    session.commit()
    session.close()
    for expired in (book, hero):
        result = result_of(expired)
        assert result.status == "failed" and "Session" in str(result.exception)


def test_pandas():
    frame = pd.DataFrame(
        {
            "title": ["a", None],
            "n": pd.array([1, None], "Int64"),
            "at": pd.to_datetime(["2025-01-02", None]),
            "took": pd.to_timedelta([1, None], unit="s"),
        }
    )
    first = {"title": "a", "n": 1, "at": "2025-01-02T00:00:00", "took": "PT1S"}
    assert shown(frame) == [first, dict.fromkeys(first)]
    assert shown(frame, list[Titled]) == [{"title": "a"}, {"title": None}]
    assert shown(frame.groupby("title")[["n"]].sum()) == [{"title": "a", "n": 1}]
    assert shown(frame["n"]) == [1, None]
    assert shown(frame["title"].value_counts()) == {"a": 1}
    assert shown(pd.DataFrame([[1, 2.5]], columns=["x", "x"])) == [{"x": 1, "x:1": 2.5}]


def test_polars():
    frame = pl.DataFrame({"title": ["a"], "on": [date(2025, 1, 2)], "tags": [["x"]]})
    assert shown({"rows": frame}) == {"rows": [{"title": "a", "on": "2025-01-02", "tags": ["x"]}]}
    assert shown(frame, list[Titled]) == [{"title": "a"}]
    assert shown(frame["title"]) == ["a"]


@pytest.mark.parametrize("mode", ["RGB", "P", "CMYK", "F"])
def test_an_image_is_sent_as_one(mode):
    [block] = result_of(Image.new(mode, (3, 2))).content
    assert block.media_type == "image/png"
    assert Image.open(io.BytesIO(block.data)).size == (3, 2)


def test_a_photograph_stays_a_jpeg():
    file = io.BytesIO()
    Image.new("RGB", (3, 2)).save(file, "JPEG")
    [block] = result_of(Image.open(file)).content
    assert (block.media_type, block.data[:2]) == ("image/jpeg", b"\xff\xd8")


def test_a_figure_is_sent_as_an_image():
    figure = Figure(figsize=(1, 1), dpi=20)
    figure.add_subplot().plot([1, 2])
    caption, block = result_of(["Sales.", figure]).content
    assert caption == TextContent("Sales.")
    assert Image.open(io.BytesIO(block.data)).size == (20, 20)


@pytest.mark.parametrize("annotation", [Image.Image, list[Figure], Image.Image | None])
def test_a_tool_that_returns_an_image_has_no_result_schema(annotation):
    def draw() -> annotation: ...

    assert AIFunction(draw).return_json_schema is None


def test_a_buffer_or_a_binary_file_is_one_value(tmp_path):
    assert shown([io.BytesIO(b"a\nb"), io.StringIO("a\nb")]) == ["YQpi", "a\nb"]
    (tmp_path / "file").write_bytes(b"a\nb")
    with open(tmp_path / "file", "rb") as file:
        assert result_of(file).text == "YQpi"


def test_numbers():
    @numbers.Real.register
    class Ratio:
        def __float__(self):
            return 0.5

    assert shown([Ratio(), Fraction(1, 3)]) == [0.5, "1/3"]


@pytest.mark.parametrize("value", [date(2025, 1, 2), Decimal("1.10"), UUID(int=1), Fraction(1, 3)])
def test_a_whole_result_that_is_a_string_has_no_quotes(value):
    result = result_of(value)
    assert (result.text, result.value, result.is_json) == (str(value), str(value), False)


def test_the_hook_gets_only_what_has_no_other_form():
    options = SerializerOptions(enc_hook=str)
    result = result_of([{"a": 1}.values(), range(1), 1j], serializer_options=options)
    assert result.value == [[1], [0], "1j"]


def test_no_library_is_imported_to_write_a_result():
    source = """
        import sys, aitools
        class Unknown: ...
        assert aitools.ToolRegistry([aitools.AIFunction(lambda: [Unknown()], name="f")]).call("f").is_error
        names = {"attr", "matplotlib", "numpy", "pandas", "PIL", "polars", "pydantic", "sqlalchemy"}
        print(names & set(sys.modules))
    """
    assert output_of(source) == "set()"


def test_a_query_and_rows_of_one_object_show_what_is_declared(session):
    assert result_of(session.query(Book), list[Titled]).value == [{"title": "Tides"}]
    rows = session.execute(sa.select(Book)).all()
    assert result_of(rows, list[Titled]).value == [{"Book": {"title": "Tides"}}]


def test_integer_labels_are_kept_and_a_missing_time_is_null():
    assert result_of(pd.Series([404, 404, 500]).value_counts()).value == {"404": 2, "500": 1}
    assert result_of(pd.DataFrame({"n": [5]}, index=[2020])).value == [{"index": 2020, "n": 5}]
    times = pd.Series([None, "2025-01-02"], dtype="datetime64[s]").to_numpy()
    assert result_of([times, times[0]]).value == [[None, "2025-01-02T00:00:00"], None]
