version: "2"
run:
  tests: true
linters:
  disable:
    - govet # .ci/run runs go vet itself.
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - intrange
    - lll
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - usetesting
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    lll:
      line-length: 140
      tab-width: 4
    staticcheck:
      dot-import-whitelist:
        - github.com/mr2/mr2/internal/testing/jobkit
        - github.com/mr2/mr2/internal/testing/testkit
