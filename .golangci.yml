version: "2"

run:
  build-tags: [compat, dist, history, lint]
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: increment-decrement
        - name: indent-error-flow
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: var-declaration
        - name: var-naming
  exclusions:
    # Printing and deferred closes; code that writes a file checks its Close itself.
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*Close\(\)$'
      - linters: [errcheck]
        text: 'fmt\.Fprint'

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
