"""Printed text to typed values: numbers, dates, times and currencies."""

from unmask.schemas.values.reader import ValueReader, check_locale
from unmask.schemas.values.reading import Reading

__all__ = ["Reading", "ValueReader", "check_locale"]
