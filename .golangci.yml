version: "2"
linters:
  enable: [errorlint, gocritic, lll, misspell, revive, unconvert, unparam]
  settings:
    lll: {line-length: 120, tab-width: 4}
  exclusions:
    rules:
      - {linters: [lll], path: '_test\.go|testdata/'} # a test's case or a lab's command reads best on one line
formatters:
  enable: [gofumpt]
  settings:
    gofumpt: {module-path: kwiz}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
