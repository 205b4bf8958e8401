repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy, import-linter and clang-format
        entry: nox -s lint
        language: system
        pass_filenames: false
        types_or: [python, c, c++, cuda, toml]
