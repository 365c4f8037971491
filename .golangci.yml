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
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - usetesting
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    staticcheck:
      dot-import-whitelist:
        - github.com/mr2/mr2/internal/testing/testkit
