version: "2"

run:
  build-tags: [compat, containers, dist, history, lint, sim]
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        # Imports run one way: cmd -> broker -> {replication, raftfsm} -> metadata, and replication -> storage.
        leaves:
          files: ["${base-path}/internal/**"]
          list-mode: lax
          allow:
            - github.com/ikada-io/ikada/internal
          deny:
            - {pkg: github.com/ikada-io/ikada, desc: the top-level internal packages import only each other}
        storage:
          files: ["${base-path}/storage/**"]
          list-mode: lax
          allow:
            - github.com/ikada-io/ikada/internal
            - github.com/ikada-io/ikada/storage
          deny:
            - {pkg: github.com/ikada-io/ikada, desc: storage knows nothing of the cluster}
        metadata:
          files: ["${base-path}/metadata/**"]
          list-mode: lax
          allow:
            - github.com/ikada-io/ikada/internal
            - github.com/ikada-io/ikada/metadata
          deny:
            - {pkg: github.com/ikada-io/ikada, desc: metadata is plain data}
        raftfsm:
          files: ["${base-path}/raftfsm/**"]
          list-mode: lax
          allow:
            - github.com/ikada-io/ikada/internal
            - github.com/ikada-io/ikada/metadata
            - github.com/ikada-io/ikada/raftfsm
          deny:
            - {pkg: github.com/ikada-io/ikada, desc: raftfsm builds on metadata alone}
        replication:
          files: ["${base-path}/replication/**"]
          list-mode: lax
          allow:
            - github.com/ikada-io/ikada/internal
            - github.com/ikada-io/ikada/metadata
            - github.com/ikada-io/ikada/storage
            - github.com/ikada-io/ikada/replication
          deny:
            - {pkg: github.com/ikada-io/ikada, desc: replication builds on metadata and storage alone}
        broker:
          files: ["${base-path}/broker/**"]
          deny:
            - {pkg: github.com/ikada-io/ikada/cmd, desc: the broker does not depend on the commands}
            - {pkg: github.com/ikada-io/ikada/test, desc: the broker does not depend on its black-box tests}
        coordinators:
          files: ["${base-path}/broker/internal/coordinator/**", "${base-path}/broker/internal/controller/**"]
          deny:
            - {pkg: github.com/ikada-io/ikada/broker/internal/api, desc: handlers call the coordinators and the controller and never the reverse}
            - {pkg: github.com/ikada-io/ikada/broker/internal/wire, desc: handlers call the coordinators and the controller and never the reverse}
        product:
          files: ["!$test", "!${base-path}/test/**", "!${base-path}/internal/testutil/**", "!${base-path}/broker/brokertest/**", "!${base-path}/replication/replicatest/**"]
          deny:
            - {pkg: github.com/ikada-io/ikada/internal/testutil, desc: only tests use test helpers}
            - {pkg: github.com/ikada-io/ikada/internal/vfs/memfs, desc: only tests use the in-memory file system}
        # The controller's decisions are pure, so they may import only what is listed here.
        decisions:
          files: ["${base-path}/broker/internal/controller/decide/**", "${base-path}/broker/internal/balance/**", "!$test"]
          list-mode: strict
          allow:
            - cmp
            - encoding/binary
            - errors
            - fmt
            - iter
            - maps
            - math
            - reflect
            - slices
            - strconv
            - strings
            - time
            - github.com/twmb/franz-go/pkg/kerr
            - github.com/twmb/franz-go/pkg/kmsg
            - github.com/ikada-io/ikada/metadata
            - github.com/ikada-io/ikada/broker/internal/auth
            - github.com/ikada-io/ikada/broker/internal/balance
            - github.com/ikada-io/ikada/internal/audit
            - github.com/ikada-io/ikada/internal/config
            - github.com/ikada-io/ikada/internal/internaltopic
            - github.com/ikada-io/ikada/internal/kafkaerr
            - github.com/ikada-io/ikada/internal/version
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: '^os\.(Open|OpenFile|OpenRoot|Create|CreateTemp|ReadFile|WriteFile|ReadDir|Stat|Lstat|Mkdir.*|Remove.*|Rename|Ch.*|Truncate|Getenv|LookupEnv|Hostname)$'
          msg: below package broker, files come from env.Env
        - pattern: '^(vfs\.OS|env\.(OS|TCP))$'
          msg: only package broker chooses the env.Env
        - pattern: '^net\.(Listen(TCP|UDP|Packet|Config)?|Dial.*|Lookup.*|DefaultResolver)$'
          msg: below package broker, the network comes from env.Env
        - pattern: '^rand\.(Int.*|Uint.*|Float.*|N|Perm|Shuffle)$'
          pkg: ^math/rand
          msg: below package broker, random numbers come from env.Env
        - pattern: '^time\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTimer|NewTicker)$'
          msg: pure code takes the time as an argument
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
    rules:
      # The Env rule holds for the product code below package broker. bbolt needs real files.
      - linters: [forbidigo]
        path-except: '^(broker/(internal|preflight|recovery)|metadata|raftfsm|replication|storage|internal/peer)/'
      - linters: [forbidigo]
        path: '_test\.go$|/boltstore/'
      # The clock is forbidden only in the state machines.
      - linters: [forbidigo]
        text: pure code
        path-except: '/(decide|balance|group/machine|txn/state|share/inflight|internal/isr)/'
      # Printing and deferred closes; code that writes a file checks its Close itself.
      - linters: [errcheck]
        source: '^\s*defer .*Close\(\)$'
      - linters: [errcheck]
        text: 'fmt\.Fprint'

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
