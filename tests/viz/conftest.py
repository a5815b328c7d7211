from browsers import browser, page  # noqa: F401
