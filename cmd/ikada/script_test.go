package main

import (
	"context"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/cmd/ikada/internal/contextfile"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/testutil/testcert"
	"github.com/ikada-io/ikada/internal/testutil/testissuer"
	"github.com/ikada-io/ikada/internal/testutil/testport"
)

const patience = time.Minute

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"ikada": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			// No script may fall back to the default address, where a developer's own broker may be.
			address, err := unusedAddress(env.Defer)
			env.Setenv("NOWHERE", address)
			env.Setenv(config.BootstrapServerVariable, address)
			env.Setenv(contextfile.PathVariable, filepath.Join(env.WorkDir, "contexts.yaml"))
			env.Values[brokersKey{}] = map[string]*broker.Broker{}
			env.Values[shareMemberKey{}] = new(*kgo.Client)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			stores, storesErr := filepath.Abs("../../internal/keystore/testdata")
			env.Setenv("STORES", stores)
			return errors.Join(err, storesErr)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"broker": startBroker, "member": startMember, "await": await, "address": setAddress, "unquoted": writeUnquoted,
			"join": joinBroker, "stop-broker": stopBroker, "transact": transact, "certificates": writeCertificates, "issuer": startIssuer,
			"delete-records": deleteRecords, "share-member": shareMember, "streams-member": streamsMember, "produce-batch": produceBatch,
			"terminal": onTerminal,
		},
	})
}

// unusedAddress returns an address that no other test and no outgoing connection takes until the script ends.
func unusedAddress(atEnd func(func())) (string, error) {
	ports, err := testport.Reserve()
	if err != nil {
		return "", err
	}
	atEnd(func() { _ = ports.Release() }) // The claim also ends with the process.
	return ports.Addr(0), nil
}

// setAddress is `address VARIABLE`, which picks a free one.
func setAddress(ts *testscript.TestScript, _ bool, args []string) {
	address, err := unusedAddress(ts.Defer)
	ts.Check(err)
	ts.Setenv(args[0], address)
}

// writeUnquoted is `unquoted FILE TEXT [TIMES]`, with Go's escapes in TEXT.
func writeUnquoted(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(args[1], `"`, `\"`) + `"`)
	ts.Check(err)
	if len(args) > 2 {
		times, err := strconv.Atoi(args[2])
		ts.Check(err)
		text = strings.Repeat(text, times)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

// writeCertificates is `certificates`, which makes an authority, and what it signs for a broker and a client.
func writeCertificates(ts *testscript.TestScript, _ bool, _ []string) {
	authority := testcert.NewAuthority("authority")
	server, client := authority.Issue(pkix.Name{CommonName: "broker"}), authority.Issue(pkix.Name{CommonName: "client"})
	for name, text := range map[string]string{
		"ca.pem": authority.CertificatePEM(), "broker.pem": server.KeyPEM() + server.CertificatePEM(),
		"client.crt": client.CertificatePEM(), "client.key": client.KeyPEM(),
	} {
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(text), 0o600))
	}
}

// startIssuer is `issuer`, which serves an identity provider with TLS at $ISSUER. It writes the provider's
// certificate to issuer.pem, and a token for the user admin to admin.token.
func startIssuer(ts *testscript.TestScript, _ bool, _ []string) {
	issuer := testissuer.New()
	server := httptest.NewTLSServer(issuer)
	ts.Defer(server.Close)
	ts.Setenv("ISSUER", server.URL)
	ts.Check(os.WriteFile(ts.MkAbs("issuer.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs("admin.token"), []byte(issuer.Token("admin", nil)+"\n"), 0o600))
}

// brokersKey finds a script's brokers, by ID, among its values.
type brokersKey struct{}

func brokersOf(ts *testscript.TestScript) map[string]*broker.Broker {
	return ts.Value(brokersKey{}).(map[string]*broker.Broker)
}

// startBroker is `broker [KEY=VALUE]...`, which runs broker 1 for the rest of the script.
func startBroker(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(config.BootstrapServerVariable, launch(ts, "1", args).Addr())
}

// joinBroker is `join ID [KEY=VALUE]...`, which adds a broker to the cluster at $CLUSTER, or starts one again.
func joinBroker(ts *testscript.TestScript, _ bool, args []string) {
	launch(ts, args[0], append(args[1:], "cluster.join="+ts.Getenv("CLUSTER")))
}

// stopBroker is `stop-broker ID`.
func stopBroker(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(brokersOf(ts)[args[0]].Stop())
}

func launch(ts *testscript.TestScript, id string, args []string) *broker.Broker {
	settings := map[string]string{
		"broker.id": id, "log.dirs": filepath.Join(ts.Getenv("WORK"), "data"+id), "offsets.topic.num.partitions": "2",
		"listeners": "127.0.0.1:0", "cluster.listen": "127.0.0.1:0", "http.listen": "off",
	}
	for _, arg := range args {
		key, value, _ := strings.Cut(arg, "=")
		settings[key] = value
	}
	b, err := broker.Start(broker.Config{Settings: settings, Logger: zap.NewNop()})
	ts.Check(err)
	ts.Defer(func() { ts.Check(b.Stop()) })
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	ts.Check(b.WaitReady(ctx))
	brokersOf(ts)[id] = b
	return b
}

// transact is `transact commit|abort|open ID TOPIC VALUE`, which writes a record in a transaction.
func transact(ts *testscript.TestScript, _ bool, args []string) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(ts.Getenv(config.BootstrapServerVariable)),
		kgo.TransactionalID(args[1]), kgo.TransactionTimeout(10*patience), kgo.MetadataMinAge(50*time.Millisecond))
	ts.Check(err)
	defer producer.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	ts.Check(producer.BeginTransaction())
	ts.Check(producer.ProduceSync(ctx, &kgo.Record{Topic: args[2], Value: []byte(args[3])}).FirstErr())
	if args[0] != "open" {
		ts.Check(producer.EndTransaction(ctx, args[0] == "commit"))
	}
}

// produceBatch is `produce-batch TOPIC VALUE...`, which writes the values in one batch.
func produceBatch(ts *testscript.TestScript, _ bool, args []string) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(ts.Getenv(config.BootstrapServerVariable)), kgo.ManualFlushing())
	ts.Check(err)
	defer producer.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var results kgo.FirstErrPromise
	for _, value := range args[1:] {
		producer.Produce(ctx, &kgo.Record{Topic: args[0], Value: []byte(value)}, results.Promise())
	}
	ts.Check(producer.Flush(ctx))
	ts.Check(results.Err())
}

// deleteRecords is `delete-records TOPIC OFFSET`, which raises the log start of partition 0.
func deleteRecords(ts *testscript.TestScript, _ bool, args []string) {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(ts.Getenv(config.BootstrapServerVariable)))
	ts.Check(err)
	defer admin.Close()
	offset, err := strconv.ParseInt(args[1], 10, 64)
	ts.Check(err)
	var before kadm.Offsets
	before.AddOffset(args[0], 0, offset, -1)
	_, err = admin.DeleteRecords(context.Background(), before)
	ts.Check(err)
}

// startMember is `member classic|consumer GROUP TOPIC`, which holds partitions for the rest of the
// script and commits nothing. Its client ID would clear a terminal.
func startMember(ts *testscript.TestScript, _ bool, args []string) {
	options := []kgo.Opt{
		kgo.SeedBrokers(ts.Getenv(config.BootstrapServerVariable)), kgo.ClientID("app\x1b[2J"),
		kgo.ConsumerGroup(args[1]), kgo.ConsumeTopics(args[2]), kgo.DisableAutoCommit(), kgo.Balancers(kgo.RangeBalancer()),
		kgo.HeartbeatInterval(100 * time.Millisecond),
	}
	if args[0] == "consumer" {
		options = append(options, kgo.ServerSideBalancer())
	}
	member, err := kgo.NewClient(options...)
	ts.Check(err)
	ts.Defer(member.Close)
}

// await is `await PATTERN COMMAND...`, which repeats the command until its output matches.
// Named groups of the pattern become variables.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		_ = ts.Exec(args[1], args[2:]...) // it may fail until the condition holds
		if match := pattern.FindStringSubmatch(ts.ReadFile("stdout")); match != nil {
			for i, name := range pattern.SubexpNames() {
				if name != "" {
					ts.Setenv(name, match[i])
				}
			}
			return
		}
	}
	ts.Fatalf("no match for %q", args[0])
}
