# Runs ruff on the staged files, and mends what it can. Keep the version equal to that in constraints.txt.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: python
        additional_dependencies: &ruff [ruff==0.17.8]
        types_or: [python, pyi]
        require_serial: true
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: python
        additional_dependencies: *ruff
        types_or: [python, pyi, markdown]
        require_serial: true
