from typing import Literal

from pydantic import BaseModel, Field


class Ticket(BaseModel):
    customer: str | None = Field(description="Name of the person writing")
    order_id: str | None = Field(description="Order number")
    sentiment: Literal["positive", "neutral", "negative"]
    topics: list[Literal["delivery", "billing", "damaged item", "account"]]
    urgency: int = Field(ge=1, le=3, description="From 1 (low) to 3 (high)")
