"""Runs a request as its caller."""

import re
from typing import Any
from urllib.parse import unquote

from starlette.requests import Request

from headwater.hub.operation import Operation, ProducerQuery
from headwater.hub.operations.intake.source_queries import PositionRequest
from headwater.hub.payloads import USER_HEADER
from headwater.ingest.batch import IngestBatch
from headwater.model.access import Principal, Right
from headwater.model.events.permits import Permit
from headwater.store.store import Store

SCOPE_KEY = "principal"

_USER = re.compile(r"[\w.@+\\ -]{1,100}")


def caller(request: Request) -> Principal:
    principal: Principal = request.scope[SCOPE_KEY]
    return principal


def batch_from(principal: Principal, store: Store) -> IngestBatch:
    return IngestBatch(store.reader, principal.sender, principal.permit)


def keep_own_positions(principal: Principal, batch: IngestBatch) -> None:
    """A source that has moved past a refused event would not send it again once the permit is widened."""
    moved = {} if batch.denial else batch.positions
    batch.positions = {_position_key(principal, key): value for key, value in moved.items()}


def _position_key(principal: Principal, key: str) -> str:
    """Each sender has its own, so that none can read or move another's."""
    return f"{principal.sender}\n{key}" if principal.is_signed_in else key


def run_for(request: Request, operation: Operation[Any], store: Store) -> Any:
    principal = caller(request)
    sender = principal.sender
    if not principal.is_signed_in and _USER.fullmatch(user := unquote(request.headers.get(USER_HEADER, ""))):
        sender = f"{sender}:{user}"
    if isinstance(operation, PositionRequest):
        operation = PositionRequest(_position_key(principal, operation.key))
    elif isinstance(operation, ProducerQuery) and not principal.may(Right.READ):
        return operation.answer_permitted(store, principal.permit or Permit((), ()))
    return operation.answer(store, sender)
