"""Forms that static/forms.js sends. A refusal then appears beside the field, and all that was typed stays."""

from flask import Response, request

from ._answers import answer


def is_inline() -> bool:
    return request.method == "POST" and "X-Inline-Form" in request.headers


def name_the_next_page(response: Response) -> Response:
    """Turn a redirect into its address. The script would otherwise fetch that page, and use up its messages."""
    if is_inline() and response.status_code == 303:
        return answer({"url": response.location})
    return response
