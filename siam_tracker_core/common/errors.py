"""Wording that every layer's error messages share."""


def format_error(error: BaseException) -> str:
    return " ".join(str(error).split()) or type(error).__name__
