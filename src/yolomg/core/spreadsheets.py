"""Keeps users' names from becoming formulas when a CSV file is opened."""


def as_text(cell: str) -> str:
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
