version: "2"

linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # The pool compares its own answers by identity: errors.Is would run users' methods under its lock.
      - path: ^pool/(drop|group|line|mapslice|stream|submit)\.go$
        linters: [errorlint]
        source: (errLater|errAdmitted|errGaveUp|ErrReplaced|switch err)

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
