"""Tools over the APIs of hosted services: a tracker, a help desk, a shop, a calendar."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator, model_validator

from benchmarks.contest import Case


class Priority(StrEnum):
    LOW = "low"
    NORMAL = "normal"
    URGENT = "urgent"


@dataclass
class Ticket:
    id: int
    subject: str
    priority: Priority
    tags: list[str]
    custom_fields: dict[str, Any]


@dataclass
class TicketPage:
    tickets: list[Ticket]
    total: int
    next_cursor: str | None


class Address(BaseModel):
    street: str
    city: str
    country: str = Field(pattern="^[A-Z]{2}$")


class NewContact(BaseModel):
    name: str = Field(min_length=1, max_length=80)
    email: str
    address: Address | None = None
    tags: list[str] = Field(default_factory=list, max_length=10)

    @field_validator("email")
    @classmethod
    def normalise(cls, email: str) -> str:
        if "@" not in email:
            raise ValueError("not an email address")
        return email.lower()


class Contact(NewContact):
    id: int
    created: datetime


class OrderLine(BaseModel):
    sku: str = Field(min_length=3)
    quantity: int = Field(ge=1, le=99)
    unit_price: Decimal = Field(gt=0)


class Receipt(BaseModel):
    order_id: str
    total: Decimal
    status: Literal["placed", "held"]


class Meeting(BaseModel):
    title: str
    start: datetime
    end: datetime
    guests: list[str] = []

    @model_validator(mode="after")
    def ends_after_it_starts(self) -> "Meeting":
        if self.end <= self.start:
            raise ValueError("the end must come after the start")
        return self


def _issue(n: int) -> dict[str, Any]:
    return {
        "number": 400 + n,
        "title": f"Checkout fails with coupon {n}",
        "state": "open",
        "locked": False,
        "author": {"id": 70 + n, "login": f"user{n}", "url": f"https://example.com/user{n}"},
        "labels": [{"name": "bug", "colour": "d73a4a"}, {"name": "shop", "colour": "0e8a16"}],
        "milestone": None,
        "comments": n % 5,
        "created_at": f"2025-03-{n % 28 + 1:02}T09:30:00Z",
    }


_MONDAY = datetime(2025, 3, 3, 9, tzinfo=UTC)
ISSUES = {"total": 212, "items": [_issue(n) for n in range(30)], "next": {"page": 2}}
ISSUE = _issue(0) | {"body": "Steps:\n1. Add a kettle.\n2. Apply the coupon.\n3. Pay.\n"}
TICKETS = TicketPage(
    [
        Ticket(
            id=9000 + n,
            subject=f"Parcel {n} has not arrived",
            priority=Priority.NORMAL,
            tags=["shipping", "eu"],
            custom_fields={"plan": "pro", "seats": 5 + n, "trial": False},
        )
        for n in range(10)
    ],
    total=143,
    next_cursor="c2Vjb25k",
)
CONTACTS = [
    Contact(
        id=n,
        name=f"Contact {n}",
        email=f"contact{n}@example.com",
        address=Address(street=f"Storgata {n}", city="Oslo", country="NO"),
        tags=["customer"],
        created=_MONDAY + timedelta(days=n),
    )
    for n in range(20)
]
RECEIPT = Receipt(order_id="ord_5531", total=Decimal("412.20"), status="placed")
BOOKED = {"id": "evt_77", "invited": ["bo@example.com", "cy@example.com"], "conflicts": []}
SENT = {"ok": True, "id": "msg_1042"}


async def list_issues(
    repository: str, state: Literal["open", "closed", "all"] = "open", page: int = 1
) -> dict[str, Any]:
    """List the issues of a repository."""
    return ISSUES


async def get_issue(repository: str, number: int) -> dict:
    """Get one issue."""
    return ISSUE


def list_tickets(priority: Priority | None = None, cursor: str | None = None) -> TicketPage:
    """List support tickets, a page at a time."""
    return TICKETS


def create_contact(contact: NewContact, notify: bool = False) -> Contact:
    """Add a person to the address book."""
    return CONTACTS[0]


async def find_contacts(
    query: Annotated[str, Field(min_length=2)], limit: Annotated[int, Field(ge=1, le=100)] = 20
) -> list[Contact]:
    """Find people by name or by address."""
    return CONTACTS


def place_order(customer_id: int, lines: list[OrderLine], coupon: str | None = None) -> Receipt:
    """Place an order."""
    return RECEIPT


async def book_meeting(calendar: str, meeting: Meeting) -> dict:
    """Put a meeting in a calendar."""
    return BOOKED


async def send_message(channel: str, text: str, thread: str | None = None) -> dict:
    """Post a message in a chat."""
    return SENT


def tag_resource(resource: str, **tags: str) -> None:
    """Set tags on a cloud resource."""


def set_alert(metric: str, threshold: float, minutes: int = 5, enabled: bool = True) -> str:
    """Create or change an alert."""
    return "The alert was saved."


_CONTACT = {
    "name": "Ann Berg",
    "email": "Ann@Example.com",
    "address": {"street": "Storgata 1", "city": "Oslo", "country": "NO"},
    "tags": ["customer", "newsletter"],
}
_LINES = [{"sku": f"SKU-{n}", "quantity": n + 1, "unit_price": f"{n + 9}.90"} for n in range(8)]
_MEETING = {
    "title": "Plan the launch",
    "start": "2025-03-03T09:00:00Z",
    "end": "2025-03-03T09:45:00Z",
    "guests": ["bo@example.com", "cy@example.com"],
}
_ALERT = {"metric": "error_rate", "threshold": "0.05", "minutes": "10", "enabled": "true"}

CASES = [
    Case(list_issues, {"repository": "shop/web", "state": "open"}, "30 nested API objects"),
    Case(get_issue, {"repository": "shop/web", "number": 400}, "one nested API object"),
    Case(list_tickets, {"priority": "normal"}, "a page of 10 dataclasses with a dict"),
    Case(create_contact, {"contact": _CONTACT}, "pydantic in and out, a validator"),
    Case(find_contacts, {"query": "berg", "limit": 20}, "20 pydantic models out"),
    Case(place_order, {"customer_id": 42, "lines": _LINES}, "8 constrained pydantic models in"),
    Case(book_meeting, {"calendar": "team", "meeting": _MEETING}, "a pydantic model validator"),
    Case(send_message, {"channel": "#sales", "text": "Vi er i mål! 🎉"}, "a flat dict out"),
    Case(tag_resource, {"resource": "vm-17", "team": "shop", "stage": "test"}, "**kwargs of str"),
    Case(set_alert, _ALERT, "quoted numbers and a boolean"),
]
