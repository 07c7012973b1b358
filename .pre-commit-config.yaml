# The hooks use the tools in .venv, which scripts/test.sh makes, so they agree with CI and download nothing.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        types: [python]
        pass_filenames: false
      - id: import-order
        name: order of imports
        entry: .venv/bin/lint-imports --no-cache
        language: system
        types: [python]
        pass_filenames: false
      - id: manual
        name: links in the manual
        entry: .venv/bin/mkdocs build --strict
        language: system
        files: (\.md|^mkdocs\.yml)$
        pass_filenames: false
