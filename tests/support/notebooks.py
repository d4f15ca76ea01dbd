"""A small notebook, saved as Jupyter saves one."""

import copy
import json

BOOK = {
    "cells": [
        {"cell_type": "markdown", "id": "intro", "metadata": {}, "source": ["# Prices"]},
        {
            "cell_type": "code",
            "execution_count": 2,
            "id": "total",
            "metadata": {"tags": ["report"]},
            "outputs": [
                {"name": "stdout", "output_type": "stream", "text": ["41.5\n", "done\n"]},
                {
                    "data": {"image/png": "iVBORw0K" * 400, "text/plain": ["<Figure>"]},
                    "metadata": {},
                    "output_type": "display_data",
                },
            ],
            "source": ["total = sum(prices)\n", "print(total)"],
        },
        {
            "cell_type": "code",
            "execution_count": None,
            "id": "empty",
            "metadata": {},
            "outputs": [],
            "source": [],
        },
    ],
    "metadata": {"kernelspec": {"name": "python3"}, "language_info": {"file_extension": ".py"}},
    "nbformat": 4,
    "nbformat_minor": 5,
}


def with_source(source):
    book = copy.deepcopy(BOOK)
    book["cells"][1]["source"] = source.splitlines(keepends=True)
    return book


def saved(book):
    return json.dumps(book, indent=1, ensure_ascii=False).encode() + b"\n"
